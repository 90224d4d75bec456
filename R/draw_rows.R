# Plots of the rows' scores. Each returns the numbers that it drew.

draw_scores <- function(numbers, n, style) {
  numbers$rows <- numbers$rows + 1
  look <- group_look(numbers$groups, numbers$rows, n, style)
  points <- numbers$points
  if (!is.null(numbers$boxes)) {
    return(draw_distributions(numbers, look, style))
  }
  all <- rbind(points, outlines(numbers$groups))
  across <- if (any(is.finite(all[, 1]))) range(all[, 1], finite = TRUE) else 0:1
  share <- min(0.5, key_inches(numbers$groups) / graphics::par("pin")[1])
  across[2] <- across[2] + diff(across) * share / (1 - share)
  axes(across, all[, 2], style, xlab = numbers$titles[1], ylab = numbers$titles[2], note = numbers$note)
  grouped_dots(points, numbers$groups, look)
  group_key("topright", numbers$groups, look)
  numbers
}

draw_distributions <- function(numbers, look, style) {
  labels <- numbers$box_labels
  places <- seq_along(labels)
  widest <- max(graphics::strwidth(labels, "inches", cex = 0.9))
  crowded <- widest > 0.9 * graphics::par("pin")[1] / length(labels)
  drop <- if (crowded) min(0.6 * widest, 0.35 * graphics::par("fin")[2]) / graphics::par("csi") else 0
  if (crowded) local_par(mar = graphics::par("mar") + c(max(0, drop - 1), 0, 0, 0))
  titles <- utils::modifyList(list(xlab = numbers$titles[1], sub = numbers$note), style)
  style[c("xlab", "sub")] <- ""
  axes(c(0.5, max(places) + 0.5), numbers$points[, 2], style, ylab = numbers$titles[2], xaxt = "n")
  if (is.null(style[["pch"]])) look$style$pch <- 16
  grouped_dots(numbers$points, numbers$groups, look)
  graphics::bxp(
    list(stats = t(numbers$boxes), n = places),
    add = TRUE, axes = FALSE, ylim = graphics::par("usr")[3:4],
    boxwex = 0.3, whisklty = 1, staplelty = 0, boxfill = NA
  )
  graphics::axis(1, places, if (crowded) FALSE else labels, cex.axis = 0.9, gap.axis = 0)
  if (crowded) {
    below <- graphics::par("usr")[3] - graphics::yinch(0.12)
    cex <- min(0.75, 6 * graphics::par("pin")[1] / length(labels))
    graphics::text(places, below, labels, srt = 45, adj = 1, xpd = NA, cex = cex)
  }
  graphics::title(xlab = titles$xlab, line = max(2.4, drop + 1.2))
  if (nzchar(titles$sub)) caption(titles$sub, max(2.4, drop + 1.2) + 0.9)
  numbers
}

draw_biplot <- function(numbers, n, style) {
  numbers$rows <- numbers$rows + 1
  look <- group_look(numbers$groups, numbers$rows, n, style)
  reach <- numbers$reach
  tips <- numbers$tips
  places <- numbers$places
  right <- places[, 1] > 0
  all <- rbind(numbers$scores, outlines(numbers$groups), places, -reach, reach)

  # The names stand in columns outside the circle, which share the width with it.
  width <- graphics::par("pin")[1]
  cex <- fitting_cex(numbers$names, 0.27 * width, 0.8)
  inches <- graphics::strwidth(numbers$names, "inches", cex = cex) + 0.1
  shares <- c(max(0, inches[!right]), max(0, inches[right])) / width
  inner <- range(all[, 1], finite = TRUE)
  across <- range(inner, range(places[, 1]) + c(-1, 1) * shares * diff(inner) / (1 - sum(shares)))
  axes(across, all[, 2], style, xlab = numbers$labels[1], ylab = numbers$labels[2], asp = 1, note = numbers$note)
  graphics::lines(circle(reach), lty = 3, col = grey)
  graphics::segments(tips[, 1], tips[, 2], places[, 1], places[, 2], col = no_value)
  grouped_dots(numbers$scores, numbers$groups, look)
  long <- rowSums(numbers$correlations^2) > 1e-3
  if (any(long)) graphics::arrows(0, 0, tips[long, 1], tips[long, 2], length = 0.07)
  apart <- min(diff(sort(places[right, 2])), diff(sort(places[!right, 2])), reach)
  cex <- min(cex, apart / graphics::strheight("M") / 1.4)
  graphics::text(places, numbers$names, pos = ifelse(right, 4, 2), offset = 0.2, cex = cex)
  group_key(emptiest_corner(rbind(all, places[rep(seq_along(right), 50), ])), numbers$groups, look)
  numbers
}

circle <- function(radius) {
  angle <- seq(0, 2 * pi, length.out = 200)
  radius * cbind(x = cos(angle), y = sin(angle))
}

# The points of all the groups' ellipses, as two columns.
outlines <- function(groups) {
  matrix(as.double(groups$ellipses), ncol = 2)
}
