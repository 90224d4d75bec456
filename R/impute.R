#' Multiple imputation
#'
#' Completes the table several times. Each gap, code and declared censored cell is drawn within its limits, given
#' the rest of its row and the table's other columns, as in mice. Score a completed table with [predict.fsdam()], which
#' uses the drawn values and does not censor them again. It knows a value that was drawn beyond a limit by its last
#' digits, 271828, so do not round a completed table before you score it.
#'
#' The draws include the noise of each cell, and the uncertainty of the markers' means and of their regression on one
#' another and on those columns. They do not include the uncertainty of the curves and the scales, which stay as they
#' were fitted.
#'
#' An analysis of the completed tables is valid only if the draws knew its other variables, so keep its outcome and
#' covariates in `newdata`. A message names the columns that were used.
#'
#' @param fit A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @inheritParams predict.fsdam
#' @param n_draws The number of completed tables.
#' @param seed A seed. `NULL` draws one from R's generator, so [set.seed()] works.
#' @param given Names of the columns that the draws are conditional on. By default all that are usable; `character()`
#'   for none.
#' @return A list of copies of `newdata`, as `mitools::imputationList()` takes it. For `mice::pool()`, fit
#'   a model to each with [lapply()].
#' @examplesIf fsdam_available()
#' study <- fsdam_simulate(seed = 1)$data
#' study$outcome <- study$Y7 + sin(1:250) / 4
#' study[1:150, c("Y6", "Y7", "Y8")] <- NA
#' fit <- fsdam(study[1:9], 3)
#' completed <- fsdam_impute(fit, study, n_draws = 5, seed = 1)
#' sapply(completed, function(table) coef(lm(table$outcome ~ predict(fit, table))))
#' @export
fsdam_impute <- function(fit, newdata = NULL, n_draws = 20, seed = NULL, given = NULL) {
  call <- sys.call()
  check_fit(fit, call)
  data <- new_rows(fit, newdata, call)
  arguments <- scalars(list(n_draws = n_draws, random_state = seed_or_draw(seed)), call)
  if (!is.null(given) && (!is.character(given) || anyNA(given))) refuse("given", "names of columns", given, call)
  arguments$given <- if (!is.null(given)) as.list(enc2utf8(given))
  lapply(ask_of_rows("draws", fit, data, arguments, call, colnames(data)), with_changes, data = data, wanted = NULL)
}
