# Plots of the model itself. Each returns the numbers that it drew.

draw_errors <- function(numbers, style) {
  errors <- cbind(numbers$mse, numbers$pca_mse)
  axes(
    numbers$components, c(0, errors), style,
    xlab = "Number of components", ylab = "Mean squared error", counted = TRUE
  )
  style$col <- c(styled(style, "col", safe_colours[1], max(1, length(style[["col"]]))), grey)
  series(numbers$components, errors, c("Nonlinear", "Linear PCA"), style, NULL, lty = 1:2)
  numbers
}

draw_history <- function(numbers, style) {
  axes(c(numbers$iterations, 1), numbers$loss, style, xlab = "Iteration", ylab = "Loss", counted = TRUE)
  marks <- if (length(numbers$iterations) > 20) NA else 16
  series(numbers$iterations, numbers$loss, numbers$names, style, safe_colours, pch = marks)
  numbers
}

draw_curves <- function(numbers, colour, style) {
  p <- length(numbers$names)
  layout <- grDevices::n2mfrow(min(p, 16))
  local_par(
    mfrow = layout, mar = c(2, 3, 2.4, 0.6), oma = c(1.8, 1.4, 2 * !is.null(style$main), 0), mgp = c(2, 0.5, 0),
    tcl = -0.3, ask = graphics::par("ask") || (p > 16 && grDevices::dev.interactive())
  )
  outer <- list(xlab = paste0(numbers$label, numbers$note), ylab = "Value, in the variable's own units")
  outer <- utils::modifyList(outer, style[intersect(names(style), c("xlab", "ylab", "main"))])
  inner <- style[!names(style) %in% names(outer)]
  for (j in seq_len(p)) {
    band <- if (!is.null(numbers$lower)) c(numbers$lower[, j], rev(numbers$upper[, j]))
    axes(c(numbers$grid, numbers$scores), c(numbers$curves[, j], numbers$values[, j], band), inner, ann = FALSE)
    dots(numbers$scores, numbers$values[, j], style)
    if (!is.null(band)) {
      around <- c(numbers$grid, rev(numbers$grid))
      graphics::polygon(around, band, col = grDevices::adjustcolor(colour, 0.3), border = NA)
    }
    graphics::lines(numbers$grid, numbers$curves[, j], col = colour, lwd = styled(style, "lwd", 2))
    panel_title(numbers$names[j])
    if (j %% 16 == 1) {
      graphics::title(xlab = outer$xlab, ylab = outer$ylab, outer = TRUE, line = 0.3, cex.lab = 1.2)
      graphics::title(main = outer$main, outer = TRUE)
    }
  }
  numbers
}

# A variable's name over its panel, on two lines if one would be too small to read.
panel_title <- function(name) {
  width <- graphics::par("pin")[1] + 2 * graphics::par("mai")[4]
  if (fitting_cex(name, width) < 0.9) {
    half <- ceiling(nchar(name) / 2)
    name <- paste0(substr(name, 1, half), "\n", substring(name, half + 1))
  }
  graphics::mtext(name, line = 0.2, cex = fitting_cex(name, width) * graphics::par("cex"))
}

draw_correlations <- function(numbers, style) {
  values <- numbers$correlations
  p <- nrow(values)
  size <- graphics::par("fin")
  line <- graphics::par("csi")
  top <- if (is.null(style$main)) 0.5 * line else 3 * line
  cex <- fitting_cex(numbers$names, 0.45 * size[1], min(1, 1.15 * (size[2] - top - 3.5 * line) / (p * line)))
  left <- max(graphics::strwidth(numbers$names, "inches", cex = cex)) + line * (1 + 1.5 * !is.null(style$ylab))
  local_par(mar = c(3.5 * line, left, top, 0.5 * line) / line / graphics::par("mex"), mgp = c(2, 0.4, 0))
  axes(
    c(0.5, ncol(values) + 0.5), c(0.5, p + 0.5), style[names(style) != "ylab"],
    xlab = paste0("Spearman correlation", numbers$note), ylab = "", axes = FALSE, xaxs = "i", yaxs = "i"
  )
  graphics::title(ylab = style$ylab, line = left / line - 1.2)
  palette <- style[["col"]]
  if (is.null(palette)) palette <- grDevices::hcl.colors(11, "RdBu", rev = TRUE)
  if (length(palette) == 1) palette <- c(grey, "white", palette)
  shades <- grDevices::colorRamp(palette)((as.vector(values) + 1) / 2)
  across <- col(values)
  up <- p + 1 - row(values)
  fill <- grDevices::rgb(shades, maxColorValue = 255)
  graphics::rect(across - 0.5, up - 0.5, across + 0.5, up + 0.5, col = fill, border = NA)
  inside <- fitting_cex("-0.00", 0.9 * graphics::par("pin")[1] / ncol(values), cex)
  ink <- ifelse(shades %*% c(0.3, 0.6, 0.1) < 130, "white", "black")
  graphics::text(across, up, sprintf("%.2f", round(values, 2) + 0), cex = inside, col = ink)
  graphics::abline(h = p + 0.5 - which(numbers$clusters[-1] != numbers$clusters[-p]))
  graphics::axis(1, seq_len(ncol(values)), numbers$components, tick = FALSE, cex.axis = max(inside, 0.7))
  graphics::mtext(numbers$names, 2, 0.4, at = p:1, las = 1, cex = cex * graphics::par("cex"))
  graphics::box()
  numbers
}
