# The object that a fit returns.

fit_model <- function(estimator, options, data, weights, call, words) {
  arguments <- list(
    estimator = estimator, options = options, X = as_table(data, "dat", call), sample_weight = as_weights(weights, call)
  )
  fit <- new_fsdam(ask("fit", arguments, call, words), data, weights, options$device)
  # For update(): the user's call of the function that called this one, with its arguments named.
  fit$call <- match.call(sys.function(sys.parent()), call, envir = parent.frame(2))
  fit
}

new_fsdam <- function(reply, data = NULL, weights = NULL, device = NULL) {
  report <- reply$report
  variables <- reply$names
  components <- reply$components
  model <- list(
    state = reply$state, device = if (is.null(device)) "auto" else device, variables = variables, named = reply$named,
    covariates = as.character(reply$covariates)
  )
  code <- prediction <- NULL
  if (!is.null(data)) {
    code <- labelled(reply[["code"]], row_labels(data), components)
    prediction <- if (is.null(reply$prediction)) {
      deferred_prediction(model, code)
    } else {
      lapply(reply$prediction, labelled, rownames(code), variables)
    }
  }
  method <- c(
    FSDAM = "exact", PublishedFSDAM = "published", NonlinearPCA = "nonlinear_pca", MonotoneFactors = "monotone_factors"
  )[[reply$estimator]]
  joint <- method == "monotone_factors"
  fit <- list(
    data = data, mse = report$mse[-1], pen.loss = report$loss, code = code, prediction = prediction,
    history = labelled(t(report$history), NULL, paste("component", seq_along(components))),
    pca.mse = report$pca_mse[-1], explained = reply$explained, cumulative = reply$cumulative, sdev = reply$sdev,
    correlations = labelled(t(report$correlations), variables, components),
    directions = if (method == "exact" || joint) labelled(report$directions, components, variables),
    transformations = stats::setNames(as.character(reply$transformations), variables),
    plan = new_plan(reply$plan, variables), effects = effects_table(reply$effects, variables),
    method = method, description = reply$description, overview = reply$overview, rows = reply$rows, weights = weights,
    model = model
  )
  if (joint) fit <- c(fit, factor_fields(reply$structure, variables, components))
  structure(fit, class = c(if (method == "nonlinear_pca" || joint) method, "fsdam"))
}

# A fit that an earlier release saved has no plan. The engine derives that, and the fields that came with it.
#' @export
`$.fsdam` <- function(x, name) {
  if (name %in% c("plan", "effects", "transformations", "overview") && !all(c("plan", name) %in% names(x))) {
    return(new_fsdam(ask("describe", list(model = x[["model"]])))[[name]])
  }
  NextMethod()
}

# The number of components has two names, and a new number replaces the old one under either.
#' @export
update.fsdam <- function(object, ...) {
  names <- c("opt_numCode", "n_components")
  if (any(names %in% ...names())) object$call[intersect(names, names(object$call))] <- NULL
  again <- match.call()
  again[[1]] <- quote(stats::update.default)
  again$object <- object["call"]
  eval(again, parent.frame())
}

effects_table <- function(effects, variables) {
  if (!is.null(effects)) {
    values <- labelled(effects$values, NULL, variables)
    data.frame(covariate = effects$covariates, level = effects$levels, values, check.names = FALSE)
  }
}

labelled <- function(values, rows, columns) {
  dimnames(values) <- list(rows, columns)
  values
}

# The names by which a fit picks its columns from a table, if it has any, and some `others`.
wanted_by <- function(fit, others = NULL) {
  if (fit$model$named) c(fit$model$variables, fit$model$covariates, others)
}

# All reconstructions of a large table could exhaust memory, so each is computed when it is taken out.
deferred_prediction <- function(model, code) {
  structure(as.list(seq_len(ncol(code))), model = model, code = code, class = "fsdam_prediction")
}

#' @export
`[[.fsdam_prediction` <- function(x, i, ...) {
  model <- attr(x, "model")
  code <- attr(x, "code")[, seq_len(.subset2(x, i)), drop = FALSE]
  labelled(ask("reconstruct", list(model = model, code = code), sys.call()), rownames(code), model$variables)
}

#' @export
`[.fsdam_prediction` <- function(x, i, ...) {
  lapply(seq_along(x)[i], function(j) x[[j]])
}

#' @export
as.list.fsdam_prediction <- function(x, ...) {
  x[seq_along(x)]
}

#' @export
print.fsdam_prediction <- function(x, ...) {
  cat(length(x), "reconstructions of", nrow(attr(x, "code")), "rows, each computed when taken out with [[\n")
  invisible(x)
}
