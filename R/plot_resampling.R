#' Plot cross-validation, a bootstrap or random starts
#'
#' The error on held-out cells with its standard error, beside linear PCA's; the variance explained with
#' its intervals; or each start's agreement with the fit.
#'
#' @param x A result of [fsdam_cv()], [fsdam_bootstrap()] or [fsdam_stability()].
#' @param ... Graphical parameters such as `main`, `xlab` and `col`.
#' @return The numbers that were drawn, invisibly.
#' @examplesIf fsdam_available()
#' fit <- fsdam(fsdam_simulate(seed = 1)$data, 3)
#' plot(fsdam_stability(fit, n_starts = 10, seed = 1))
#' @export
plot.fsdam_cv <- function(x, ...) {
  style <- as_style(list(...), sys.call())
  table <- x$errors
  counts <- c(0, unique(table$n_components))
  first <- seq_along(counts[-1])
  error <- rbind(x$null_error, matrix(c(table$error, table$pca_error[first]), length(first)))
  se <- rbind(0, matrix(c(table$se, table$pca_se[first]), length(first)))
  tried <- ncol(error) - 1
  names <- if (tried == 1) "Nonlinear" else paste("alpha =", table$alpha[table$n_components == 1])
  limits <- range(error - se, error + se)
  axes(
    counts, c(limits, limits[2] + 0.06 * (tried + 1) * diff(limits)), style,
    xlab = "Number of components", ylab = "Error on held-out cells", counted = TRUE
  )
  graphics::abline(v = x$n_components, lty = 3)
  choice <- if (x$still_falling) "Still falling" else "Chosen"
  graphics::mtext(choice, 3, 0.2, at = x$n_components, cex = 0.8 * graphics::par("cex"))
  style$col <- c(styled(style, "col", safe_colours, tried), grey)
  marks <- if (length(counts) > 30) NA else group_shapes
  corner <- emptiest_corner(cbind(c(counts[row(error)], x$n_components), c(error, limits[2])))
  look <- series(counts, error, c(names, "Linear PCA"), style, NULL, c(rep(1, tried), 2), marks, corner)
  graphics::segments(counts, error - se, y1 = error + se, col = look$col[col(error)])
  invisible(table)
}

#' @rdname plot.fsdam_cv
#' @export
plot.fsdam_bootstrap <- function(x, ...) {
  style <- as_style(list(...), sys.call())
  table <- x$components
  places <- outer(seq_len(nrow(table)), c(-0.08, 0.08), `+`)
  column <- function(suffix) as.matrix(table[paste0(c("explained", "cumulative"), suffix)])
  by_component(table, c(0, 1.15), style, sprintf("Share of variance, with %g%% intervals", 100 * x$level))
  labels <- c("Each component", "Cumulative")
  look <- series(places, column(""), labels, style, safe_colours, lty = 0, where = "topleft")
  graphics::segments(places, column("_lower"), y1 = column("_upper"), col = look$col[col(places)], lwd = 2)
  invisible(table)
}

#' @rdname plot.fsdam_cv
#' @export
plot.fsdam_stability <- function(x, ...) {
  style <- as_style(list(...), sys.call())
  by_component(x$components, 0:1, style, "|Spearman| with the main fit")
  places <- col(x$agreement) + seq(-0.2, 0.2, length.out = nrow(x$agreement))
  dots(places, x$agreement, style, styled(style, "col", safe_colours[1], ncol(places))[col(places)])
  invisible(x$agreement)
}

by_component <- function(table, limits, style, ylab) {
  axes(c(0.6, nrow(table) + 0.4), limits, c(style, xaxt = "n"), xlab = "Component", ylab = ylab)
  graphics::axis(1, seq_len(nrow(table)), rownames(table))
}
