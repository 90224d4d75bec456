#' Plot a regression
#'
#' With no `along`, the coefficients and their intervals. Otherwise each factor's mean along that covariate, with a
#' band, over the subjects' own lines. The means are averaged over the formula's other covariates.
#'
#' @param x,object A result of [fsdam_regress()].
#' @param along,by Names of variables of the formula: the horizontal axis, and the groups, of which there
#'   can be up to 8.
#' @param ... For `plot()`, graphical parameters such as `main`, `xlab` and `col`. Empty for `autoplot()`.
#' @return `plot()` gives the numbers that were drawn, invisibly, and `autoplot()` a ggplot object.
#' @examplesIf fsdam_available() && requireNamespace("survival", quietly = TRUE)
#' patients <- survival::pbc
#' fit <- fsdam(patients[c("bili", "albumin", "ast", "copper", "protime")], 1)
#' result <- fsdam_regress(fit, ~ sex + age, patients)
#' plot(result)
#' plot(result, along = "age", by = "sex")
#' @export
plot.fsdam_regression <- function(x, along = NULL, by = NULL, ...) {
  call <- sys.call()
  draw <- if (is.null(along)) draw_coefficients else draw_trajectories
  invisible(draw(regression_figure(x, along, by, call), as_style(list(...), call)))
}

#' @rdname plot.fsdam_regression
#' @exportS3Method ggplot2::autoplot
autoplot.fsdam_regression <- function(object, along = NULL, by = NULL, ...) { # nolint: object_name_linter.
  call <- sys.call()
  no_dots(call, ...)
  draw <- if (is.null(along)) gg_coefficients else gg_trajectories
  draw(regression_figure(object, along, by, call))
}

regression_figure <- function(result, along, by, call) {
  columns <- formula_columns(result$fixed, result$data, call)
  design_at <- function(rows, chosen) {
    grid <- columns[rows + 1, , drop = FALSE]
    for (name in names(chosen)) grid[[name]] <- columns[[name]][chosen[[name]] + 1]
    unname(model_matrix(result$fixed, grid, call))
  }
  table <- as_table(without_dates(columns, names(columns)), "data", call)
  arguments <- list(
    step = "figure", level = result$level, X = table, scores = unname(result$scores), design_at = design_at
  )
  chosen <- scalars(list(along = along, by = by), call)
  ask("regression", c(arguments, result$state[c("estimates", "beliefs")], chosen), call)
}
