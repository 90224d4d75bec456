#' Scores, reconstructions and imputations
#'
#' A row's result depends on that row alone. Incomplete rows are scored from the cells that they have.
#' With `adjust`, reconstructions and residuals are those at the covariates' average.
#'
#' @param object A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param newdata A data frame or matrix, or a vector for one row; by default the training data. Columns
#'   are matched by name, and others are ignored. The levels of an ordered factor are matched by label.
#' @param type `"code"` for the scores; `"normal"` for the scores under the training rows' rank-based
#'   inverse normal transform; `"reconstruction"` for the fitted values in the original units;
#'   `"imputed"` for `newdata` with its gaps, codes and declared censored cells predicted; `"se"` for
#'   the scores' standard errors. Those of [monotone_factors()] are posterior standard deviations. For the
#'   other methods they are what gaps and limits leave uncertain, and 0 for a fully measured row.
#' @param n_components How many components to use, by default all. Not for `"imputed"`.
#' @param ... Must be empty.
#' @return A matrix with a row for each row of `newdata`, `NA` where nothing was observed. `"imputed"`
#'   gives `newdata` itself, of the same class and with everything else untouched: a marker stored as
#'   text becomes numeric, and an ordered factor stays one.
#'
#'   `coef()` gives the loadings of [monotone_factors()], variables by components. For the other methods it gives the
#'   Spearman correlations, which stand in for them. `nobs()` counts the rows that took part in the fit.
#' @examplesIf fsdam_available()
#' markers <- fsdam_simulate(seed = 1)$data
#' fit <- fsdam(markers[1:200, ], 3)
#' new <- markers[201:203, ]
#' new$Y2[1] <- NA
#' predict(fit, new)
#' predict(fit, new, type = "imputed")
#' head(residuals(fit), 3)
#' @export
predict.fsdam <- function(object, newdata = NULL, type = c("code", "normal", "reconstruction", "imputed", "se"),
                          n_components = NULL, ...) {
  call <- sys.call()
  no_dots(call, ...)
  type <- one_of(type, eval(formals()$type), "type", call, abbreviated = TRUE)
  if (type == "imputed" && !is.null(n_components)) {
    abort("`type = \"imputed\"` chooses its components itself, and takes no `n_components`.", call)
  }
  predicted(object, newdata, type, n_components, call)
}

#' @rdname predict.fsdam
#' @export
fitted.fsdam <- function(object, n_components = NULL, newdata = NULL, ...) {
  no_dots(sys.call(), ...)
  predicted(object, newdata, "reconstruction", n_components, sys.call())
}

#' @rdname predict.fsdam
#' @export
residuals.fsdam <- function(object, n_components = NULL, newdata = NULL, ...) {
  no_dots(sys.call(), ...)
  predicted(object, newdata, "residuals", n_components, sys.call())
}

#' @rdname predict.fsdam
#' @export
coef.fsdam <- function(object, ...) {
  no_dots(sys.call(), ...)
  loadings_of(object)[, , drop = FALSE]
}

#' @rdname predict.fsdam
#' @export
nobs.fsdam <- function(object, ...) {
  object$rows$used
}

predicted <- function(fit, newdata, type, n_components, call) {
  check_fit(fit, call, "object")
  data <- new_rows(fit, newdata, call)
  if (is.null(newdata) && is.null(n_components) && type == "reconstruction") {
    return(fit$prediction[[length(fit$prediction)]])
  }
  values <- ask_of_rows("predict", fit, data, c(kind = type, scalars(list(n_components = n_components), call)), call)
  if (type == "imputed") {
    return(with_changes(data, values, wanted_by(fit)))
  }
  scores <- type %in% c("code", "normal", "se")
  labelled(values, row_labels(data), dimnames(fit$correlations)[[1 + scores]][seq_len(ncol(values))])
}

# The rows that were given, of which a vector is one, or else the fit's own.
new_rows <- function(fit, newdata, call) {
  data <- rows_of(fit, newdata, "newdata", call)
  if (is.atomic(data) && is.null(dim(data))) t(data) else data
}

ask_of_rows <- function(verb, fit, data, arguments, call, others = NULL) {
  arguments <- c(list(model = fit$model, X = as_table(data, "newdata", call, wanted_by(fit, others))), arguments)
  ask(verb, arguments, call, list(X = "newdata", model = "the fit"))
}
