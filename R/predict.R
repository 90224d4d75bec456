#' Scores, reconstructions and imputations
#'
#' A row's result depends on that row alone. Incomplete rows are scored from the cells that they have.
#'
#' @param object A result of [fsdam()], [nonlinear_pca()] or [fsdam_load()].
#' @param newdata A data frame or matrix, or a vector for one row; by default the training data. Columns
#'   are matched by name, and others are ignored. The levels of an ordered factor are matched by label.
#' @param type `"code"` for the scores; `"normal"` for the scores under the training rows' rank-based
#'   inverse normal transform; `"reconstruction"` for the fitted values in the original units;
#'   `"imputed"` for `newdata` with its missing cells predicted.
#' @param n_components How many components to use, by default all. Not for `"imputed"`.
#' @param ... Must be empty.
#' @return A matrix with a row for each row of `newdata`, `NA` where nothing was observed. `"imputed"`
#'   gives `newdata` itself, of the same class and with everything else untouched: a marker stored as
#'   text becomes numeric, and an ordered factor stays one.
#' @examplesIf fsdamr:::engine_at_hand()
#' markers <- fsdam_simulate(seed = 1)$data
#' fit <- fsdam(markers[1:200, ], 3)
#' new <- markers[201:203, ]
#' new$Y2[1] <- NA
#' predict(fit, new)
#' predict(fit, new, type = "imputed")
#' head(residuals(fit), 3)
#' @export
predict.fsdam <- function(object, newdata = NULL, type = c("code", "normal", "reconstruction", "imputed"),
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

predicted <- function(fit, newdata, type, n_components, call) {
  check_fit(fit, call, "object")
  data <- rows_of(fit, newdata, "newdata", call)
  if (is.null(newdata) && is.null(n_components) && type == "reconstruction") {
    return(fit$prediction[[length(fit$prediction)]])
  }
  if (is.atomic(data) && is.null(dim(data))) data <- t(data)
  arguments <- list(model = fit$model, X = as_table(data, "newdata", call, wanted_by(fit)), kind = type)
  arguments <- c(arguments, scalars(list(n_components = n_components), call))
  values <- ask("predict", arguments, call, list(X = "newdata", model = "the fit"))
  if (type == "imputed") {
    return(with_changes(data, values, wanted_by(fit)))
  }
  scores <- type %in% c("code", "normal")
  labelled(values, row_labels(data), dimnames(fit$correlations)[[1 + scores]][seq_len(ncol(values))])
}
