#' Agreement across random starts
#'
#' Refits the model from random starts and compares each component with its match. A component that
#' agrees poorly is not well determined by the data.
#'
#' @inheritParams fsdam_bootstrap
#' @param n_starts The number of starts, by default 20.
#' @return A list of class `fsdam_stability`, with `print()` and [plot()][plot.fsdam_stability] methods:
#' \describe{
#'   \item{`agreement`, `mse`}{Starts by components: the absolute Spearman correlation with the fit's
#'     component, and the error.}
#'   \item{`components`}{The `median` and `least` agreement, and the share of starts in which the
#'     component `swapped` its place.}
#' }
#' @examplesIf fsdam_available()
#' fsdam_stability(fsdam(fsdam_simulate(seed = 1)$data, 3), seed = 1)
#' @export
fsdam_stability <- function(fit, n_starts = NULL, data = NULL, weights = NULL, seed = NULL, n_jobs = NULL,
                            scheduler = NULL, gpu = NULL) {
  call <- sys.call()
  check_fit(fit, call)
  arguments <- scalars(list(n_starts = n_starts), call)
  result <- resample("stability", fit, data, weights, arguments, seed, n_jobs, scheduler, gpu, call)
  colnames(result$mse) <- colnames(result$agreement) <- rownames(result$components)
  new_tables(result, "fsdam_stability")
}
