#' Plot a fit
#'
#' A plot shows at most 5,000 rows, drawn at random, and by default at most 60 variables: those that
#' follow the components most.
#'
#' @param x A result of [fsdam()], [nonlinear_pca()] or [fsdam_load()].
#' @param which One of
#' \describe{
#'   \item{`"mse"`}{The error from 0 components up, beside linear PCA's.}
#'   \item{`"history"`}{Each component's loss during training.}
#'   \item{`"decoder.func"`}{Each variable against component `k`, 16 to a page. The curve is stage `k`'s,
#'     with the earlier components at their medians.}
#'   \item{`"scatterplot"`}{Variables `dim.1` and `dim.2`, with their reconstruction from `k` components.}
#'   \item{`"correlations"`}{A heat map of Spearman correlations, with the variables ordered by cluster.}
#'   \item{`"scores"`}{The rows' scores on the one or two components in `k`.}
#' }
#' @param k A component; by default 1, and for `"scores"` the first two.
#' @param dim.1,dim.2 Variables by name or position, by default the first two.
#' @param col.predict The colour of fitted curves.
#' @param ... Graphical parameters such as `main`, `xlab`, `ylab` and `xlim`.
#' @param col Colours of the lines, the groups (in order, or by name), the rows or the heat map.
#' @param variables For `"decoder.func"`: the variables to show, by name or position.
#' @param bootstrap For `"decoder.func"`: a result of [fsdam_bootstrap()], for bands.
#' @param group For `"scores"` and the biplot: a value for each row, by which to colour it.
#' @param normal For `"scores"` and the biplot: whether to apply the inverse normal transform.
#' @param data The rows to show, by default the training data.
#' @param choices The two components of the biplot, whose arrows are the Spearman correlations of up to
#'   15 variables; the dotted circle is a correlation of 1.
#' @return The numbers that were drawn, as a list, invisibly.
#' @examplesIf fsdamr:::engine_at_hand()
#' fit <- fsdam(iris[1:4], 2)
#' plot(fit, "mse")
#' plot(fit, "decoder.func", k = 1)
#' plot(fit, "scatterplot", dim.1 = "Petal.Length", dim.2 = "Sepal.Length")
#' plot(fit, "correlations")
#' plot(fit, "scores", group = iris$Species, normal = TRUE)
#' biplot(fit, group = iris$Species)
#' @export plot.fsdam
#' @export
plot.fsdam <- function(x, which = c("mse", "history", "decoder.func", "scatterplot", "correlations", "scores"),
                       k = NULL, dim.1 = NULL, dim.2 = NULL, col.predict = 2, ..., col = NULL, variables = NULL,
                       bootstrap = NULL, group = NULL, normal = FALSE, data = NULL) {
  call <- sys.call()
  check_fit(x, call, "x")
  which <- one_of(which, eval(formals()$which), "which", call, abbreviated = TRUE)
  home <- c(variables = "decoder.func", bootstrap = "decoder.func", group = "scores", normal = "scores")
  given <- c(!is.null(variables), !is.null(bootstrap), !is.null(group), !isFALSE(normal))
  if (which == "scores" && length(c(dim.1, dim.2))) abort("The \"scores\" plot takes its components as `k`.", call)
  if (length(stray <- names(home)[given & home != which])) {
    abort(sprintf("The \"%s\" plot takes no %s.", which, ticked(stray)), call)
  }
  style <- as_style(list(..., col = col), call)
  rows <- function() rows_of(x, data, "data", call)
  one <- function() scalars(list(k = if (is.null(k)) 1 else k), call)$k
  invisible(switch(which,
    mse = draw_errors(figure("errors", x, NULL, list(), call), style),
    history = draw_history(figure("history", x, NULL, list(), call), style),
    correlations = draw_correlations(figure("correlation_map", x, NULL, list(), call), style),
    decoder.func = {
      shown <- if (is.null(data)) x[["data"]] else data
      arguments <- list(component = one(), variables = several(variables), bootstrap = as_bootstrap(bootstrap, call))
      numbers <- figure("curves", x, shown, arguments, call)
      draw_curves(numbers, col.predict, for_rows(style, numbers$rows + 1, NROW(shown)))
    },
    scatterplot = {
      pair <- c(several(if (is.null(dim.1)) 1 else dim.1), several(if (is.null(dim.2)) 2 else dim.2))
      arguments <- list(variables = pair, n_components = one())
      numbers <- figure("scatter", x, rows(), arguments, call, list(variables = "c(dim.1, dim.2)"))
      draw_scatter(numbers, one(), col.predict, for_rows(style, numbers$rows + 1, NROW(rows())))
    },
    scores = {
      arguments <- c(list(components = several(k)), scalars(list(normal = normal), call))
      draw_scores(figure("scores", x, rows(), arguments, call), group, NROW(rows()), style, call)
    }
  ))
}

#' @rdname plot.fsdam
#' @importFrom stats biplot
#' @export
biplot.fsdam <- function(x, choices = 1:2, ..., group = NULL, normal = FALSE, data = NULL) {
  call <- sys.call()
  check_fit(x, call, "x")
  rows <- rows_of(x, data, "data", call)
  arguments <- c(list(components = several(choices)), scalars(list(normal = normal), call))
  numbers <- figure("biplot", x, rows, arguments, call, list(components = "choices"))
  invisible(draw_biplot(numbers, group, NROW(rows), as_style(list(...), call), call))
}
