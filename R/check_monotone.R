#' Check the assumption of monotone relations
#'
#' If one latent drives two variables monotonically, they are monotone in each other. This looks for
#' pairs that are related in some other way, such as a U. Give such a variable `direction` 0 in
#' [fsdam()], or use [nonlinear_pca()].
#'
#' @inheritParams fsdam
#' @return A data frame with a row for each pair, worst first. The ranks of `y` are averaged within bins
#'   of `x`: `related` is the share of their variance that the bins explain, `monotone` the share that
#'   the best rising or falling steps explain, and `gap` the difference. A pair is `flagged` if its gap
#'   exceeds 0.03 and its Bonferroni-adjusted `p_value` is below 0.05.
#' @examplesIf fsdam_available()
#' markers <- fsdam_simulate(seed = 1)$data
#' markers$folded <- (markers$Y1 - 0.5)^2
#' head(check_monotone(markers))
#' @export
check_monotone <- function(dat, weights = NULL) {
  call <- sys.call()
  arguments <- list(X = as_table(dat, "dat", call), sample_weight = as_weights(weights, call))
  ask("check_monotone", arguments, call, list(X = "dat"))
}
