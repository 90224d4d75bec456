#' Further settings of a fit
#'
#' `NULL` leaves a setting at the method's default.
#'
#' @param alpha The ridge. By default [fsdam()] chooses it for each component by leave-one-out error,
#'   between 0.25 and 64, and [nonlinear_pca()] uses 40.
#' @param max_iter,tol When to stop. [fsdam()] bends its encoder at most `max_iter` (100) times, until
#'   a bend removes less than the share `tol` (0.03) of the error. [nonlinear_pca()] takes at
#'   most `max_iter` (10,000) steps, until 100 remove less than the share `tol` (0.005) of the loss.
#' @param tau3 Published method: the weight of the slope penalty on a grid in the later stages (0).
#' @return A list of class `fsdam_control`.
#' @examplesIf fsdam_available()
#' fsdam(fsdam_simulate(seed = 1)$data, 3, control = fsdam_control(alpha = 10))
#' @export
fsdam_control <- function(alpha = NULL, max_iter = NULL, tol = NULL, tau3 = NULL) {
  structure(list(alpha = alpha, max_iter = max_iter, tol = tol, tau3 = tau3), class = "fsdam_control")
}
