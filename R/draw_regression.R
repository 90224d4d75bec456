# Plots of a regression. Each returns the numbers that it drew.

draw_coefficients <- function(numbers, style) {
  k <- length(numbers$terms)
  m <- length(numbers$components)
  cex <- fitting_cex(numbers$terms, 0.45 * graphics::par("fin")[1])
  left <- max(graphics::strwidth(numbers$terms, "inches", cex = cex)) / graphics::par("csi") + 1.5
  local_par(mar = c(4, left, 2.5 + 1.5 * !is.null(style$main), 1))
  axes(c(0, numbers$lower, numbers$upper), c(0.6, k + 0.4), style, xlab = numbers$label, ylab = "", yaxt = "n")
  graphics::abline(v = 0, col = grey)
  colours <- styled(style, "col", safe_colours, m)
  heights <- outer(k:1, 0.6 * ((seq_len(m) - 0.5) / m - 0.5), `-`)
  graphics::segments(numbers$lower, heights, numbers$upper, col = colours[col(heights)], lwd = 1.5)
  graphics::points(numbers$estimate, heights, col = colours[col(heights)], pch = 16)
  graphics::axis(2, k:1, numbers$terms, las = 1, cex.axis = cex)
  key_above(numbers$components, colours)
  numbers
}

# A key on one line, above the plot ("npc") or above all the panels ("nic").
key_above <- function(labels, colours, region = "npc", title = NULL) {
  labels <- c(if (!is.null(title)) paste0(title, ":"), labels)
  cex <- fitting_cex(paste("MMM", labels), graphics::par("din")[1] / length(labels))
  graphics::legend(
    graphics::grconvertX(0.5, region), graphics::grconvertY(1, region), labels,
    col = c(if (!is.null(title)) NA, colours), lwd = 2, horiz = TRUE, xjust = 0.5, yjust = 0.2, bty = "n", xpd = NA,
    cex = cex
  )
}

draw_trajectories <- function(numbers, style) {
  m <- length(numbers$components)
  means <- dodged_means(numbers)
  own <- numbers$subjects
  colours <- styled(style, "col", safe_colours, length(numbers$groups))
  faint <- function(alpha, points) grDevices::adjustcolor(colours, alpha)[own$group[points] + 1]
  lone <- alone(own$line)
  from <- which(diff(own$line) == 0)
  across <- c(means$x, own$x, if (length(numbers$ticks)) c(-0.3, length(numbers$ticks) - 0.7))
  outer <- utils::modifyList(list(sub = numbers$note), style[intersect(names(style), c("main", "sub"))])
  local_par(
    mfrow = if (m <= 3) c(1, m) else panel_grid(m), mar = c(3.5, 3.5, 0.6, 0.6), mgp = c(2.2, 0.7, 0),
    oma = c(2 * nzchar(outer$sub), 0, 1.5 * (!is.null(outer$main)) + 1.3 * nzchar(numbers$by), 0)
  )
  graphics::par(cex = max(0.8, graphics::par("cex")))
  for (j in seq_len(m)) {
    axes(
      across, c(numbers$lower, numbers$upper, own$y), style[!names(style) %in% names(outer)],
      xlab = numbers$along, ylab = paste0(numbers$components[j], ", in SDs"), xaxt = if (length(numbers$ticks)) "n"
    )
    if (length(numbers$ticks)) graphics::axis(1, seq_along(numbers$ticks) - 1, numbers$ticks)
    graphics::segments(own$x[from], own$y[from, j], own$x[from + 1], own$y[from + 1, j], col = faint(0.25, from))
    graphics::points(own$x[lone], own$y[lone, j], col = faint(0.35, lone), pch = 16, cex = 0.6)
    for (g in seq_along(numbers$groups)) {
      at <- which(means$group == g - 1)
      band <- c(numbers$lower[at, j], numbers$upper[rev(at), j])
      shade <- grDevices::adjustcolor(colours[g], 0.3)
      if (!length(numbers$ticks)) graphics::polygon(means$x[c(at, rev(at))], band, col = shade, border = NA)
      graphics::lines(means$x[at], means$y[at, j], col = colours[g], lwd = 2.5)
    }
    at <- which(barred(numbers))
    graphics::segments(means$x[at], numbers$lower[at, j], y1 = numbers$upper[at, j], lwd = 1.5)
    graphics::points(means$x[at], means$y[at, j], bg = colours[means$group[at] + 1], pch = 21, cex = 1.2)
  }
  if (nzchar(numbers$by)) key_above(numbers$groups, colours, "nic", numbers$by)
  graphics::title(main = outer$main, outer = TRUE, line = 0.3 + 1.3 * nzchar(numbers$by))
  if (nzchar(outer$sub)) caption(outer$sub, 0, outer = TRUE)
  numbers
}

# The points that have no other on their line.
alone <- function(line) {
  !duplicated(line) & !duplicated(line, fromLast = TRUE)
}

# At a factor's levels, each group's mean stands beside the others'.
dodged_means <- function(numbers) {
  means <- numbers$means
  if (length(numbers$ticks)) means$x <- means$x + 0.06 * (means$group - (length(numbers$groups) - 1) / 2)
  means
}

# The means that get a dot and a bar: those at a factor's levels, and those that have no band.
barred <- function(numbers) {
  length(numbers$ticks) > 0 | alone(numbers$means$line)
}
