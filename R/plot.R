#' Plot a fit
#'
#' A plot shows at most 5,000 rows, drawn at random, and by default the variables that follow the components
#' most. Its caption says what it left out; `sub = ""` removes that. A marker on a log scale gets a log axis.
#' A censored cell is drawn at its limit as an open symbol, and a cell beyond the axis as a cross at its end.
#' [autoplot()][autoplot.fsdam] draws all but the history and the scatterplot with ggplot2.
#'
#' @param x A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param which One of
#' \describe{
#'   \item{`"mse"`}{The error from 0 components up, beside linear PCA's.}
#'   \item{`"history"`}{Each component's loss during training.}
#'   \item{`"decoder.func"`}{Each variable against component `k`, strongest first. The curve holds
#'     the earlier components, or the other factors, at their middle. The points are partial residuals: each
#'     is moved to where it would be there.}
#'   \item{`"scatterplot"`}{Variables `dim.1` and `dim.2`, with their reconstruction from `k` components.}
#'   \item{`"correlations"`}{A heat map of Spearman correlations, with the variables ordered by cluster.}
#'   \item{`"scores"`}{The rows' scores on the two components in `k`, or each group's distribution on one.}
#'   \item{`"covariates"`}{A heat map of the share of each component's rank variance that each other column of `data`
#'     holds. It shows a bad plate, a site or a drift.}
#' }
#' @param k A component; by default 1, and for `"scores"` the first two.
#' @param dim.1,dim.2 Variables by name or position, by default the first two.
#' @param col.predict The colour of fitted curves.
#' @param ... Graphical parameters such as `main`, `xlab`, `ylab` and `xlim`.
#' @param col Colours of the lines, the groups (in order, or by name), the rows, a colour scale or the
#'   heat map.
#' @param variables The variables to show, by name or position, in their order. For `"covariates"`, names of other
#'   columns.
#' @param n_variables Otherwise, how many of the strongest to show: by default 16 curves, which fill a page, 60 rows of
#'   the heat map, and 15 arrows.
#' @param bootstrap For `"decoder.func"`: a result of [fsdam_bootstrap()], for bands.
#' @param group For `"scores"` and the biplot: a value for each row, or the name of a column of `data`.
#'   Numbers get a colour scale, unless there are only two of them, or up to five whole ones.
#' @param ellipses Whether to draw each of up to 8 groups' 95% normal ellipse.
#' @param normal For `"scores"` and the biplot: whether to apply the inverse normal transform.
#' @param data The rows to show, by default the training data.
#' @param choices The two components of the biplot, whose arrows are the variables' Spearman
#'   correlations; the dotted circle is a correlation of 1.
#' @return The numbers that were drawn, as a list, invisibly.
#' @examplesIf fsdam_available()
#' fit <- fsdam(iris[1:4], 2)
#' plot(fit, "mse")
#' plot(fit, "decoder.func", k = 1)
#' plot(fit, "scatterplot", dim.1 = "Petal.Length", dim.2 = "Sepal.Length")
#' plot(fit, "correlations")
#' plot(fit, "scores", group = iris$Species, normal = TRUE)
#' plot(fit, "scores", k = 1, group = iris$Species)
#' plot(fit, "covariates", data = iris)
#' biplot(fit, group = iris$Species)
#' @export plot.fsdam
#' @export
plot.fsdam <- function(x,
                       which = c(
                         "mse", "history", "decoder.func", "scatterplot", "correlations", "scores", "covariates"
                       ),
                       k = NULL, dim.1 = NULL, dim.2 = NULL, col.predict = 2, ..., col = NULL, variables = NULL,
                       n_variables = NULL, bootstrap = NULL, group = NULL, normal = FALSE, ellipses = TRUE,
                       data = NULL) {
  call <- sys.call()
  check_fit(x, call, "x")
  which <- one_of(which, eval(formals()$which), "which", call, abbreviated = TRUE)
  if (which == "scores" && length(c(dim.1, dim.2))) abort("The \"scores\" plot takes its components as `k`.", call)
  style <- as_style(list(..., col = col), call)
  rows <- plotted_rows(which, x, data, call)
  options <- list(
    variables = variables, n_variables = n_variables, bootstrap = bootstrap, group = group, normal = normal,
    ellipses = ellipses
  )
  paired <- which == "scatterplot"
  pair <- if (paired) c(several(if (is.null(dim.1)) 1 else dim.1), several(if (is.null(dim.2)) 2 else dim.2))
  words <- if (paired) list(variables = "c(dim.1, dim.2)", n_components = "k") else list()
  numbers <- figure(which, x, rows, k, options, substitute(group), call, words, pair)
  invisible(switch(which,
    mse = draw_errors(numbers, style),
    history = draw_history(numbers, style),
    correlations = ,
    covariates = draw_map(numbers, style),
    decoder.func = draw_curves(numbers, col.predict, for_rows(style, numbers$rows + 1, NROW(rows))),
    scatterplot = draw_scatter(numbers, c(k, 1)[1], col.predict, for_rows(style, numbers$rows + 1, NROW(rows))),
    scores = draw_scores(numbers, NROW(rows), style)
  ))
}

#' @rdname plot.fsdam
#' @importFrom stats biplot
#' @export
biplot.fsdam <- function(x, choices = 1:2, ..., group = NULL, normal = FALSE, ellipses = TRUE, variables = NULL,
                         n_variables = NULL, data = NULL) {
  call <- sys.call()
  check_fit(x, call, "x")
  rows <- plotted_rows("biplot", x, data, call)
  options <- list(group = group, normal = normal, ellipses = ellipses, variables = variables, n_variables = n_variables)
  numbers <- figure("biplot", x, rows, choices, options, substitute(group), call, list(components = "choices"))
  invisible(draw_biplot(numbers, NROW(rows), as_style(list(...), call)))
}
