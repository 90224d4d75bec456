#' Multiple imputation
#'
#' Completes the table several times. Each gap and each declared censored cell is drawn given the rest
#' of its row, within its limits, and with the uncertainty of the model too.
#'
#' An analysis of the completed tables is valid only if the draws knew its other variables. So name its
#' outcome and covariates in the fit's `preserve`, and keep those columns in `newdata`.
#'
#' @param fit A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @inheritParams predict.fsdam
#' @param n_draws The number of completed tables.
#' @param seed A seed. `NULL` draws one from R's generator, so [set.seed()] works.
#' @return A list of copies of `newdata`, as `mitools::imputationList()` takes it. For `mice::pool()`, fit
#'   a model to each with [lapply()].
#' @examplesIf fsdamr:::engine_at_hand()
#' study <- fsdam_simulate(seed = 1)$data
#' study$outcome <- study$Y7 + sin(1:250) / 4
#' study[1:150, c("Y6", "Y7", "Y8")] <- NA
#' fit <- fsdam(study, 3, preserve = "outcome")
#' completed <- fsdam_impute(fit, n_draws = 5, seed = 1)
#' sapply(completed, function(table) coef(lm(table$outcome ~ predict(fit, table))))
#' @export
fsdam_impute <- function(fit, newdata = NULL, n_draws = 20, seed = NULL) {
  call <- sys.call()
  check_fit(fit, call)
  data <- new_rows(fit, newdata, call)
  arguments <- scalars(list(n_draws = n_draws, random_state = seed_or_draw(seed)), call)
  lapply(ask_of_rows("draws", fit, data, arguments, call), with_changes, data = data, wanted = wanted_by(fit))
}
