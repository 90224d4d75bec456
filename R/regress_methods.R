#' Methods of a regression
#'
#' @param object,x A result of [fsdam_regress()].
#' @param newdata A data frame of covariates; by default the regression's own rows. If it has the subjects' column, a
#'   subject whom the regression has seen gets their own line.
#' @param type `"mean"` for the factors' means at the covariates. `"imputed"` for the regression's own data with its
#'   unknown cells predicted, in which a row with no marker measured is a forecast of that visit.
#' @param level,conf.level The coverage of the intervals; by default the regression's.
#' @param parm Terms (`"arm"`), coefficients (`"armdrug"`, or `"C1:armdrug"` for one factor), or positions among all
#'   the coefficients.
#' @param conf.int Whether to add the intervals.
#' @param ... Must be empty.
#' @return
#' * `predict()` gives a data frame with a row for each `row` and `component`: the `estimate`, its `std_error`, `lower`
#'   and `upper`.
#' * `coef()` gives a matrix of terms by components. `vcov()` and `confint()` name a coefficient as in `"C1:day"`.
#' * `fitted()` gives the estimates of `predict()` for the regression's own rows, as a matrix of rows by components.
#'   `residuals()` gives the scores less those. They are shrunk towards 0, as a mixed model's random effects are.
#' * `anova()` gives a test of each term as a whole.
#' * `summary()` gives the page that the result prints. If the formula has an interaction, it fits the regression again
#'   with straight curves, and its `scales` has both answers.
#' * `tidy()` gives the coefficients under broom's names, and `glance()` the size of the study. `nobs()` counts the rows
#'   that took part.
#' * `augment()` gives the data with the scores `.C1`, ... and their standard errors `.se.C1`, ...
#' @examplesIf fsdam_available() && requireNamespace("survival", quietly = TRUE)
#' patients <- survival::pbc
#' fit <- fsdam(patients[c("bili", "albumin", "ast", "copper", "protime")], 1)
#' result <- fsdam_regress(fit, ~ sex + splines::ns(age, 2), patients)
#' coef(result)
#' anova(result)
#' predict(result, data.frame(sex = "f", age = c(40, 60)))
#' @export
predict.fsdam_regression <- function(object, newdata = NULL, type = c("mean", "imputed"), level = object$level, ...) {
  call <- sys.call()
  no_dots(call, ...)
  if (one_of(type, c("mean", "imputed"), "type", call, abbreviated = TRUE) == "imputed") {
    if (!is.null(newdata)) {
      abort("To forecast a visit, add its row to `data` with no marker measured, and run the regression again.", call)
    }
    wanted <- wanted_by(object$model)
    arguments <- list(step = "impute", model = object$model$model, X = as_table(object$data, "data", call, wanted))
    return(with_changes(object$data, ask("regression", c(arguments, object$state["beliefs"]), call), wanted))
  }
  data <- if (is.null(newdata)) object$data else newdata
  if (!is.data.frame(data)) refuse("newdata", "a data frame", data, call)
  own <- if (isTRUE(object$subject %in% names(data))) {
    list(
      X = as_table(data, "newdata", call, object$subject),
      random = design_of(object$random, data, call, "newdata")
    )
  }
  arguments <- list(step = "predict", fixed = design_of(object$fixed, data, call, "newdata"))
  ask("regression", c(arguments, own, object$state["estimates"], scalars(list(level = level), call)), call)
}

#' @rdname predict.fsdam_regression
#' @export
coef.fsdam_regression <- function(object, ...) {
  no_dots(sys.call(), ...)
  table <- object$coefficients
  matrix(table$estimate, ncol = ncol(object$scores), dimnames = list(unique(table$term), colnames(object$scores)))
}

#' @rdname predict.fsdam_regression
#' @export
vcov.fsdam_regression <- function(object, ...) {
  no_dots(sys.call(), ...)
  labelled(object$covariance, coefficient_names(object), coefficient_names(object))
}

coefficient_names <- function(object) {
  paste(object$coefficients$component, object$coefficients$term, sep = ":")
}

coefficients_at <- function(object, level, call) {
  ask("regression", c(step = "coefficients", object$state["estimates"], scalars(list(level = level), call)), call)
}

#' @rdname predict.fsdam_regression
#' @export
confint.fsdam_regression <- function(object, parm, level = object$level, ...) {
  call <- sys.call()
  no_dots(call, ...)
  table <- coefficients_at(object, level, call)
  names <- coefficient_names(object)
  limits <- labelled(cbind(table$lower, table$upper), names, paste(50 * (1 + c(-level, level)), "%"))
  if (missing(parm)) {
    return(limits)
  }
  terms <- unlist(object$state$estimates$terms)
  known <- if (is.character(parm)) c(names, table$term, terms) else seq_along(names)
  if (!is.atomic(parm) || !all(parm %in% known)) {
    refuse("parm", sprintf("names of terms or coefficients, or positions up to %d", length(names)), parm, call)
  }
  limits[if (is.character(parm)) names %in% parm | table$term %in% parm | terms %in% parm else parm, , drop = FALSE]
}

#' @rdname predict.fsdam_regression
#' @export
fitted.fsdam_regression <- function(object, ...) {
  no_dots(sys.call(), ...)
  array(stats::predict(object)$estimate, dim(object$scores), dimnames(object$scores))
}

#' @rdname predict.fsdam_regression
#' @export
residuals.fsdam_regression <- function(object, ...) {
  no_dots(sys.call(), ...)
  object$scores - stats::fitted(object)
}

#' @rdname predict.fsdam_regression
#' @importFrom stats nobs
#' @export
nobs.fsdam_regression <- function(object, ...) {
  object$model$rows$used
}

#' @rdname predict.fsdam_regression
#' @export
anova.fsdam_regression <- function(object, ...) {
  no_dots(sys.call(), ...)
  object$terms
}

#' @rdname predict.fsdam_regression
#' @export
summary.fsdam_regression <- function(object, ...) {
  call <- sys.call()
  no_dots(call, ...)
  result <- object[c("scores", "standard_errors", "agreement", "level", "converged", "state")]
  page <- ask_of_study("summary", object$model, object, list(result = result), call)
  new_tables(c(object[c("coefficients", "terms", "variances", "agreement")], page), "summary.fsdam_regression")
}

# nolint start: object_name_linter.
#' @rdname predict.fsdam_regression
#' @export
tidy.fsdam_regression <- function(x, conf.int = TRUE, conf.level = x$level, ...) {
  no_dots(sys.call(), ...)
  table <- if (identical(conf.level, x$level)) x$coefficients else coefficients_at(x, conf.level, sys.call())
  names(table) <- c("component", "term", "estimate", "std.error", "df", "p.value", "conf.low", "conf.high")
  tibble::as_tibble(if (isTRUE(conf.int)) table else table[1:6])
}
# nolint end

#' @rdname predict.fsdam_regression
#' @export
glance.fsdam_regression <- function(x, ...) {
  no_dots(sys.call(), ...)
  tibble::tibble(
    n.components = ncol(x$scores), n.variables = nrow(x$model$correlations), nobs = stats::nobs(x),
    n.subjects = if (is.null(x$subject)) NA_integer_ else length(x$state$estimates$subjects), converged = x$converged
  )
}

#' @rdname predict.fsdam_regression
#' @export
augment.fsdam_regression <- function(x, ...) {
  no_dots(sys.call(), ...)
  added <- as.data.frame(unname(cbind(x$scores, x$standard_errors)))
  names(added) <- paste0(rep(c(".", ".se."), each = ncol(x$scores)), colnames(x$scores))
  tibble::as_tibble(c(as.list(x$data)[!names(x$data) %in% names(added)], added), .name_repair = "minimal")
}
