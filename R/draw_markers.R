# Plots of markers in their own units. Each returns the numbers that it drew.

curves_ylab <- "Value, in the variable's own units"

draw_curves <- function(numbers, colour, style) {
  p <- length(numbers$names)
  outer <- list(xlab = numbers$label, ylab = curves_ylab, sub = numbers$note)
  outer <- utils::modifyList(outer, style[intersect(names(style), c("xlab", "ylab", "main", "sub"))])
  inner <- style[!names(style) %in% names(outer)]
  marked <- setdiff(sort(numbers$marks), 0) + 1
  margins <- c(1.8 + 2 * nzchar(outer$sub), 1.4, 2 * (!is.null(style$main)) + 1.3 * (length(marked) > 0), 0)
  left <- 0.6 + 0.47 * min(14, max(5, nchar(unlist(lapply(numbers$axes, `[[`, "labels")))))
  local_par(
    mfrow = panel_grid(min(p, 16)), mar = c(1.8, left, 2.2, 0.6), oma = margins, mgp = c(2, 0.5, 0),
    tcl = -0.3, ask = graphics::par("ask") || (p > 16 && grDevices::dev.interactive())
  )
  for (j in seq_len(p)) {
    shift <- numbers$axes[[j]]$shift
    values <- numbers$values[, j]
    marker_axes(c(numbers$grid, numbers$scores), values, list(y = numbers$axes[[j]]), inner, ann = FALSE)
    marked_dots(numbers$scores, values + shift, numbers$marks[, j], style, 0.6)
    if (!is.null(numbers$lower)) {
      band <- c(numbers$lower[, j], rev(numbers$upper[, j])) + shift
      around <- c(numbers$grid, rev(numbers$grid))
      graphics::polygon(around, band, col = grDevices::adjustcolor(colour, 0.3), border = NA)
    }
    graphics::lines(numbers$grid, numbers$curves[, j] + shift, col = colour, lwd = styled(style, "lwd", 2))
    panel_title(numbers$names[j])
    if (j %% 16 == 1) page_labels(outer, unlist(numbers$key)[marked], marked)
  }
  numbers
}

# What the panels of a page share: the titles, the caption, and the key of the `marked` kinds of point.
page_labels <- function(outer, key, marked) {
  graphics::title(xlab = outer$xlab, ylab = outer$ylab, outer = TRUE, line = 0.3, cex.lab = 1.2)
  graphics::title(main = outer$main, outer = TRUE, line = 0.4 + 1.3 * (length(marked) > 0))
  if (nzchar(outer$sub)) caption(outer$sub, 1.5, outer = TRUE, cex = 0.9)
  if (length(marked)) {
    graphics::legend(
      graphics::grconvertX(0.5, "nic"), graphics::grconvertY(1, "nic"), key,
      col = mark_colours[marked], pch = mark_shapes[marked], horiz = TRUE, xjust = 0.5, yjust = 0.25, bty = "n",
      xpd = NA
    )
  }
}

# A variable's name over its panel, on two lines if one would be too small to read.
panel_title <- function(name) {
  width <- graphics::par("pin")[1] + 2 * graphics::par("mai")[4]
  if (fitting_cex(name, width) < 0.9) name <- on_two_lines(name)
  graphics::mtext(name, line = 0.2, cex = fitting_cex(name, width) * graphics::par("cex"))
}

on_two_lines <- function(names) {
  half <- ceiling(nchar(names) / 2)
  paste0(substr(names, 1, half), "\n", substring(names, half + 1))
}

draw_scatter <- function(numbers, k, colour, style) {
  shifted <- function(values) sweep(values, 2, vapply(numbers$axes, `[[`, 0, "shift"), `+`)
  points <- shifted(numbers$values)
  fitted <- shifted(numbers$fitted)
  marker_axes(
    numbers$values[, 1], numbers$values[, 2], stats::setNames(numbers$axes, c("x", "y")), style,
    xlab = numbers$names[1], ylab = numbers$names[2], note = numbers$note, las = 0
  )
  marked_dots(points[, 1], points[, 2], numbers$marks, style, 0.8)
  if (k == 1) {
    graphics::lines(fitted, col = colour, lwd = styled(style, "lwd", 2))
  } else {
    dots(fitted[, 1], fitted[, 2], list(), colour, 18)
  }
  kinds <- unique(sort(numbers$marks)) + 1
  graphics::legend(
    emptiest_corner(rbind(points, fitted)), c(unlist(numbers$key)[kinds], numbers$label),
    col = c(replace(mark_colours, 1, styled(style, "col", grey))[kinds], colour),
    pch = c(mark_shapes[kinds], if (k > 1) 18 else NA), lty = c(0 * kinds, k == 1), bty = "n"
  )
  numbers
}

# Axes of which x, y or both are a marker's, as the engine laid them out. Its values are drawn plus its `shift`.
marker_axes <- function(x, y, rulers, style, ..., las = 1) {
  spans <- list(x = x, y = y)
  look <- list(...)
  for (side in names(rulers)) {
    ruler <- rulers[[side]]
    limits <- paste0(side, "lim")
    spans[[side]] <- c(ruler$limits, spans[[side]]) + ruler$shift
    look[[paste0(side, "axs")]] <- "i"
    if (!is.null(style[[limits]])) style[[limits]] <- style[[limits]] + ruler$shift
    if (ruler$log) style$log <- paste0(style$log, side)
  }
  ticked <- Filter(function(side) length(rulers[[side]]$ticks) && is.null(style[[paste0(side, "axt")]]), names(rulers))
  style[sprintf("%saxt", ticked)] <- "n"
  do.call(axes, c(spans, list(style = style), look))
  for (side in ticked) {
    ruler <- rulers[[side]]
    graphics::axis(match(side, c("x", "y")), ruler$ticks + ruler$shift, ruler$labels, las = styled(style, "las", las))
  }
}

# Measured cells take the user's style, and the others their own.
marked_dots <- function(x, y, marks, style, size) {
  n <- length(x)
  own <- function(measured, others) ifelse(marks == 0, measured, others[marks + 1])
  colours <- own(styled(style, "col", grey, n), mark_colours)
  if (is.null(style[["cex"]])) style$cex <- own(1, c(1, 0.8, 0.8, 1, 1.8)) * size * if (n > 1000) 0.85 else 1
  dots(x, y, style, colours, own(styled(style, "pch", 16, n), mark_shapes))
}
