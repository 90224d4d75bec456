# Plots of rows. Each returns the numbers that it drew.

draw_scatter <- function(numbers, k, colour, style) {
  both <- rbind(numbers$values, numbers$fitted)
  axes(both[, 1], both[, 2], style, xlab = numbers$names[1], ylab = numbers$names[2])
  dots(numbers$values[, 1], numbers$values[, 2], style)
  if (k == 1) {
    graphics::lines(numbers$fitted, col = colour, lwd = styled(style, "lwd", 2))
  } else {
    dots(numbers$fitted[, 1], numbers$fitted[, 2], list(), colour, 17)
  }
  graphics::legend(
    emptiest_corner(both[, 1], both[, 2]), c("Observed", sprintf("From %d component%s", k, if (k > 1) "s" else "")),
    col = c(styled(style, "col", grey), colour), pch = c(16, if (k > 1) 17 else NA), lty = c(0, k == 1), lwd = 2,
    bty = "n"
  )
  numbers
}

draw_scores <- function(numbers, group, n, style, call) {
  group <- as_group(group, n, call)
  numbers$rows <- numbers$rows + 1
  points <- if (ncol(numbers$scores) == 1) cbind(numbers$rows, numbers$scores) else numbers$scores
  labels <- utils::tail(c("Row", numbers$labels), 2)
  axes(points[, 1], points[, 2], style, xlab = labels[1], ylab = labels[2])
  grouped_dots(points, numbers$rows, group, n, style)
  numbers
}

draw_biplot <- function(numbers, group, n, style, call) {
  group <- as_group(group, n, call)
  numbers$rows <- numbers$rows + 1
  reach <- numbers$reach
  tips <- reach * numbers$correlations
  right <- tips[, 1] >= 0
  places <- reach * cbind(ifelse(right, 1.05, -1.05), numbers$label_heights)

  # The names stand in columns outside the circle, which share the width with it.
  width <- graphics::par("pin")[1]
  cex <- fitting_cex(numbers$names, 0.27 * width, 0.8)
  inches <- graphics::strwidth(numbers$names, "inches", cex = cex) + 0.1
  shares <- c(max(0, inches[!right]), max(0, inches[right])) / width
  inner <- range(numbers$scores[, 1], 1.05 * reach * c(-1, 1), finite = TRUE)
  across <- range(inner, reach * c(-1.05, 1.05) + c(-1, 1) * shares * diff(inner) / (1 - sum(shares)))
  axes(across, c(numbers$scores[, 2], places[, 2], -reach, reach), style,
    xlab = numbers$labels[1], ylab = numbers$labels[2]
  )
  angle <- seq(0, 2 * pi, length.out = 200)
  graphics::lines(reach * cos(angle), reach * sin(angle), lty = 3, col = grey)
  grouped_dots(numbers$scores, numbers$rows, group, n, style, avoid = places)
  long <- rowSums(numbers$correlations^2) > 1e-3
  if (any(long)) graphics::arrows(0, 0, tips[long, 1], tips[long, 2], length = 0.07)
  graphics::segments(tips[, 1], tips[, 2], places[, 1], places[, 2], col = "#BBBBBB")
  graphics::text(places, numbers$names, pos = ifelse(right, 4, 2), offset = 0.2, cex = cex)
  numbers
}

as_group <- function(group, n, call) {
  if (is.null(group)) {
    return(NULL)
  }
  if (!is.atomic(group) || length(group) != n) {
    refuse("group", sprintf("a value for each of the %d rows", n), group, call)
  }
  group <- factor(group, exclude = NULL)
  if (nlevels(group) > 40) {
    abort(sprintf("`group` has %d values, too many to tell apart. Cut it into a few classes.", nlevels(group)), call)
  }
  group
}

grouped_dots <- function(points, rows, group, n, style, avoid = NULL) {
  if (is.null(group)) {
    style <- for_rows(style, rows, n)
    return(dots(points[, 1], points[, 2], style, styled(style, "col", safe_colours[1], length(rows))))
  }
  # A colour for each row gives each group the colour of its first row.
  if (length(style[["col"]]) == n) style$col <- style$col[match(seq_len(nlevels(group)), as.integer(group))]
  named <- vapply(style, function(values) all(levels(group) %in% names(values)), NA)
  style[named] <- lapply(style[named], `[`, levels(group))
  col <- styled(style, "col", safe_colours, nlevels(group))
  pch <- styled(style, "pch", c(16, 17, 15, 18, 4), nlevels(group))
  dots(points[, 1], points[, 2], style, col[group[rows]], pch[group[rows]])
  busy <- rbind(points, avoid[rep(seq_len(NROW(avoid)), 50), ])
  labels <- replace(levels(group), is.na(levels(group)), "NA")
  graphics::legend(emptiest_corner(busy[, 1], busy[, 2]), labels, col = col, pch = pch, bty = "n", cex = 0.9)
}

emptiest_corner <- function(x, y) {
  across <- graphics::grconvertX(x, "user", "npc")
  up <- graphics::grconvertY(y, "user", "npc")
  counts <- c(
    topright = sum(across > 0.65 & up > 0.8, na.rm = TRUE), topleft = sum(across < 0.35 & up > 0.8, na.rm = TRUE),
    bottomright = sum(across > 0.65 & up < 0.2, na.rm = TRUE), bottomleft = sum(across < 0.35 & up < 0.2, na.rm = TRUE)
  )
  names(which.min(counts))
}
