#' Plot a fit with ggplot2
#'
#' The figures of [plot.fsdam()] as ggplot objects, to theme and to facet. The data of a plot of rows has the
#' columns of `data` beside its own, whose names begin with a dot, so any of them can make facets. The ellipses
#' and boxes are those of whole groups. To have them within facets, let the groups be too, as in
#' `group = interaction(arm, sex)` with `facet_wrap(~sex)`.
#'
#' The curves' vertical axis is in the variables' units if all are on a plain log scale, or none is on any.
#' Otherwise each panel has a stretch of the axis to itself, and `.value` holds the variables' units.
#'
#' @inheritParams plot.fsdam
#' @param object A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param which `"scores"`, `"biplot"`, `"curves"` (or `"decoder.func"`), `"correlations"`, `"covariates"`, or
#'   `"scree"` (or `"mse"`).
#' @param k The component of the curves, by default 1; or the one or two of the scores, by default the first two.
#' @param n_variables Otherwise, how many of the strongest to show: by default 16 curves, 60 rows of the heat map
#'   and 15 arrows.
#' @param ... Must be empty.
#' @return A ggplot object.
#' @examplesIf fsdam_available() && requireNamespace("ggplot2")
#' library(ggplot2)
#' fit <- fsdam(iris[1:4], 2)
#' autoplot(fit, "biplot", data = iris, group = "Species") + theme_classic()
#' autoplot(fit, data = iris) + facet_wrap(~Species)
#' autoplot(fit, "curves", k = 2)
#' @exportS3Method ggplot2::autoplot
autoplot.fsdam <- function(object, which = "scores", k = NULL, ..., variables = NULL, # nolint: object_name_linter.
                           n_variables = NULL, bootstrap = NULL, group = NULL, normal = FALSE, ellipses = TRUE,
                           data = NULL) {
  call <- sys.call()
  no_dots(call, ...)
  check_fit(object, call, "object")
  kinds <- c(
    scores = "scores", biplot = "biplot", curves = "decoder.func", decoder.func = "decoder.func",
    correlations = "correlations", covariates = "covariates", scree = "mse", mse = "mse"
  )
  which <- kinds[[one_of(which, names(kinds), "which", call, abbreviated = TRUE)]]
  rows <- plotted_rows(which, object, data, call)
  options <- list(
    variables = variables, n_variables = n_variables, bootstrap = bootstrap, group = group, normal = normal,
    ellipses = ellipses
  )
  numbers <- figure(which, object, rows, k, options, substitute(group), call)
  drawn <- if (!is.null(rows)) as.data.frame(rows[numbers$rows + 1, , drop = FALSE])
  plot <- switch(which,
    scores = gg_scores(numbers, drawn),
    biplot = gg_biplot(numbers, drawn),
    decoder.func = gg_curves(numbers, drawn[setdiff(names(drawn), object$model$variables)]),
    correlations = ,
    covariates = gg_map(numbers),
    mse = gg_errors(numbers)
  )
  plot + ggplot2::labs(caption = if (isTRUE(nzchar(numbers$note))) paste(strwrap(numbers$note, 70), collapse = "\n"))
}

utils::globalVariables(".data")
