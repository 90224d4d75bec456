# Plots of the model itself. Each returns the numbers that it drew.

draw_errors <- function(numbers, style) {
  errors <- cbind(numbers$mse, numbers$pca_mse)
  axes(
    numbers$components, c(0, errors), style,
    xlab = "Number of components", ylab = "Mean squared error", counted = TRUE
  )
  style$col <- c(styled(style, "col", safe_colours[1], max(1, length(style[["col"]]))), grey)
  marks <- if (nrow(errors) > 30) NA else c(16, 17)
  series(numbers$components, errors, c("Nonlinear", "Linear PCA"), style, NULL, lty = 1:2, pch = marks)
  numbers
}

draw_history <- function(numbers, style) {
  axes(c(numbers$iterations, 1), numbers$loss, style, xlab = "Iteration", ylab = "Loss", counted = TRUE)
  marks <- if (length(numbers$iterations) > 20) NA else 16
  series(numbers$iterations, numbers$loss, numbers$names, style, safe_colours, pch = marks)
  numbers
}

# What a heat map shows: correlations, or shares of variance, which take the upper half of the same colours.
map_of <- function(numbers) {
  if (is.null(numbers$shares)) {
    return(list(values = numbers$correlations, label = "Spearman correlation", least = -1))
  }
  list(values = numbers$shares, label = "Share of rank variance", least = 0)
}

draw_map <- function(numbers, style) {
  values <- map_of(numbers)$values
  p <- nrow(values)
  size <- graphics::par("fin")
  line <- graphics::par("csi")
  top <- if (is.null(style$main)) 0.5 * line else 3 * line
  bottom <- (2.8 + 1.4 * nzchar(numbers$note)) * line
  cex <- fitting_cex(numbers$names, 0.45 * size[1], min(1, 1.15 * (size[2] - top - bottom) / (p * line)))
  left <- max(graphics::strwidth(numbers$names, "inches", cex = cex)) + line * (1 + 1.5 * !is.null(style$ylab))
  local_par(mar = c(bottom, left, top, 0.5 * line) / line / graphics::par("mex"), mgp = c(1.5, 0.3, 0))
  axes(
    c(0.5, ncol(values) + 0.5), c(0.5, p + 0.5), style[names(style) != "ylab"],
    xlab = map_of(numbers)$label, ylab = "", axes = FALSE, xaxs = "i", yaxs = "i", note = numbers$note
  )
  graphics::title(ylab = style$ylab, line = left / line - 1.2)
  palette <- style[["col"]]
  if (is.null(palette)) palette <- grDevices::hcl.colors(11, "RdBu", rev = TRUE)
  if (length(palette) == 1) palette <- c(grey, "white", palette)
  known <- !is.na(values)
  shades <- grDevices::colorRamp(palette)((values[known] + 1) / 2)
  across <- col(values)[known]
  up <- p + 1 - row(values)[known]
  fill <- grDevices::rgb(shades, maxColorValue = 255)
  graphics::rect(across - 0.5, up - 0.5, across + 0.5, up + 0.5, col = fill, border = NA)
  inside <- fitting_cex("-0.00", 0.9 * graphics::par("pin")[1] / ncol(values), cex)
  ink <- ifelse(shades %*% c(0.3, 0.6, 0.1) < 130, "white", "black")
  graphics::text(across, up, sprintf("%.2f", round(values[known], 2) + 0), cex = inside, col = ink)
  graphics::abline(h = p + 0.5 - numbers$dividers)
  graphics::axis(1, seq_len(ncol(values)), numbers$components, tick = FALSE, cex.axis = max(inside, 0.7))
  graphics::mtext(numbers$names, 2, 0.4, at = p:1, las = 1, cex = cex * graphics::par("cex"))
  graphics::box()
  numbers
}
