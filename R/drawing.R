# What the plots share.

# Okabe and Ito's colours, which stay apart for colour-blind readers.
safe_colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
grey <- "#666666"
no_value <- "#BBBBBB"
group_shapes <- c(16, 17, 15, 18, 8)
# One for each kind of point in a figure's `key`.
mark_shapes <- c(16, 6, 2, 1, 4)
mark_colours <- c(grey, rep(safe_colours[1], 3), "black")

# Empty axes around x and y, with a `note` under them. The user's `style` overrides the defaults in `...`.
axes <- function(x, y, style, ..., counted = FALSE, note = "") {
  finite_range <- function(values) if (any(is.finite(values))) range(values, finite = TRUE) else 0:1
  # Long tick labels, if level, would run into the axis title.
  las <- if (max(nchar(format(pretty(finite_range(y))))) > 5) 0 else 1
  defaults <- list(x = finite_range(x), y = finite_range(y), type = "n", las = las, xaxt = if (counted) "n", ...)
  style <- style[!names(style) %in% c("col", "bg", "pch", "cex", "lty", "lwd", "type")]
  if (grepl("y", toString(style$log))) defaults$y <- finite_range(y[y > 0])
  settings <- utils::modifyList(without_nulls(defaults), style)
  noted <- nzchar(note) && is.null(style$sub) && !isFALSE(settings$ann)
  do.call(graphics::plot.default, utils::modifyList(settings, list(xlab = "")[noted]), quote = TRUE)
  if (noted) {
    line <- min(2.1, graphics::par("mgp")[1])
    do.call(graphics::title, c(settings[grepl("^xlab$|[.]lab$", names(settings))], line = line), quote = TRUE)
    caption(note, line + 0.9)
  }
  if (counted && is.null(style$xaxt)) graphics::axis(1, at = unique(round(pretty(x))))
}

# Small lines under the plot or the page, as wide as there is room for about its centre.
caption <- function(note, line, outer = FALSE, cex = 0.7) {
  inches <- if (outer) graphics::par("din")[1] else graphics::par("pin")[1] + 2 * min(graphics::par("mai")[c(2, 4)])
  lines <- strwrap(note, max(40, inches / graphics::strwidth("n", "inches", cex = cex)))
  lines_down <- line + 0.95 * cex * (seq_along(lines) - 1)
  graphics::mtext(lines, 1, lines_down, outer, cex = cex * graphics::par("cex"), col = grey)
}

as_style <- function(style, call) {
  if (is.numeric(style[["col"]]) && any(style[["col"]] <= 0, na.rm = TRUE)) {
    abort("`col` has a number below 1, which cannot be seen. Add 1 to it, or colour the scores by `group`.", call)
  }
  without_nulls(style)
}

# The user's value of a graphical parameter, recycled to `n`, or else the default.
styled <- function(style, name, default, n = length(default)) {
  value <- if (is.null(style[[name]])) default else style[[name]]
  rep_len(if (is.factor(value)) as.integer(value) else value, n)
}

# Points that stay readable when there are thousands.
dots <- function(x, y, style, col = styled(style, "col", grey, length(x)), pch = styled(style, "pch", 16, length(x))) {
  if (length(x) == 0) {
    return(invisible())
  }
  many <- length(x) > 1000
  shade <- grDevices::adjustcolor(col, if (many) 0.55 else 0.75)
  cex <- styled(style, "cex", if (many) 0.55 else 0.8, length(x))
  graphics::points(x, y, col = shade, bg = styled(style, "bg", NA, length(x)), pch = pch, cex = cex)
}

# Lines with points, a column of `y` each, and their key.
series <- function(x, y, labels, style, col, lty = 1, pch = c(16, 17, 15, 18), where = "topright") {
  n <- NCOL(y)
  look <- list(
    col = styled(style, "col", col, n), lty = styled(style, "lty", lty, n), pch = styled(style, "pch", pch, n),
    lwd = styled(style, "lwd", 1.5, n)
  )
  do.call(graphics::matlines, c(list(x, y, type = styled(style, "type", "o"), bg = styled(style, "bg", NA, n)), look))
  shown <- seq_len(min(n, length(safe_colours)))
  do.call(graphics::legend, c(list(where, legend = labels[shown], bty = "n"), lapply(look, `[`, shown)))
  invisible(look)
}

# A user's style in which values given for each of `n` rows are cut down to the rows that are drawn.
for_rows <- function(style, rows, n) {
  each <- names(style) %in% c("col", "bg", "pch", "cex") & lengths(style) == n
  style[each] <- lapply(style[each], function(values) as.vector(unclass(values))[rows])
  style
}

# Set graphical parameters until the calling function returns.
local_par <- function(..., frame = parent.frame()) {
  # Setting mfrow resets cex and mex, so those are put back after it.
  old <- graphics::par(no.readonly = TRUE)[unique(c(...names(), "cex", "mex"))]
  do.call(on.exit, list(bquote(graphics::par(.(old))), add = TRUE, after = FALSE), envir = frame)
  graphics::par(...)
}

# The rows and columns in which n panels are largest on this device. A panel is best a little wider than tall.
panel_grid <- function(n) {
  columns <- n:1
  rows <- ceiling(n / columns)
  size <- graphics::par("din")
  best <- order(-pmin(size[1] / columns / 1.1, size[2] / rows), rows * columns)[1]
  c(rows[best], columns[best])
}

# The size of text at which `labels` fit in so many inches.
fitting_cex <- function(labels, inches, most = 1, ...) {
  min(most, inches / max(graphics::strwidth(labels, "inches", ...), 1e-6))
}
