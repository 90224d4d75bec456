# Points in their groups' colours, and the key to those.

# The `style` of the drawn `rows` of n, and each group's `col` and `pch`, or a colour scale's `shades`.
group_look <- function(groups, rows, n, style) {
  style <- for_rows(style, rows, n)
  if (is.null(groups)) {
    style$col <- styled(style, "col", safe_colours[1], length(rows))
    return(list(style = style))
  }
  if (length(groups$labels) == 0) {
    given <- unique(as.vector(unclass(style[["col"]])))
    palette <- if (length(given) == 0) grDevices::hcl.colors(11) else c(no_value[length(given) == 1], given)
    shades <- grDevices::colorRampPalette(grDevices::adjustcolor(palette))(64)
    ends <- range(groups$values, na.rm = TRUE)
    style$col <- shades[findInterval(groups$values, seq(ends[1], ends[2], length.out = 65), all.inside = TRUE)]
    style$col[is.na(style$col)] <- no_value
    return(list(style = style, shades = shades, ends = ends))
  }
  count <- length(groups$labels)
  each <- groups$values + 1
  # A colour for each row gives each group the colour of its first row.
  if (length(style[["col"]]) == length(rows)) style$col <- style$col[match(seq_len(count), each)]
  named <- vapply(style, function(values) all(setdiff(groups$labels, "Missing") %in% names(values)), NA)
  style[named] <- lapply(style[named], `[`, groups$labels)
  col <- styled(style, "col", safe_colours, count)
  col[is.na(col)] <- no_value
  pch <- styled(style, "pch", group_shapes, count)
  style[c("col", "pch")] <- list(col[each], pch[each])
  list(style = style, col = col, pch = pch)
}

grouped_dots <- function(points, groups, look) {
  dots(points[, 1], points[, 2], look$style)
  for (g in seq_len(NROW(groups$ellipses))) graphics::lines(groups$ellipses[g, , ], col = look$col[g], lwd = 1.5)
}

key_size <- function(groups) {
  min(0.8, 0.9 * graphics::par("pin")[2] / graphics::par("csi") / (length(groups$labels) + 2))
}

key_inches <- function(groups) {
  if (is.null(groups)) {
    return(0)
  }
  labels <- if (length(groups$labels)) groups$labels else format(pretty(groups$values))
  max(graphics::strwidth(c(groups$name, paste("MM", labels)), "inches", cex = key_size(groups)))
}

group_key <- function(corner, groups, look) {
  if (is.null(groups)) {
    return(invisible())
  }
  key <- function(...) {
    graphics::legend(corner, ..., title = if (nzchar(groups$name)) groups$name, bty = "n", cex = key_size(groups))
  }
  if (is.null(look$shades)) {
    return(key(legend = groups$labels, col = look$col, pch = look$pch))
  }
  # The bar and its numbers take the place of a key of seven blank lines.
  ticks <- pretty(look$ends, 4)
  ticks <- ticks[ticks >= look$ends[1] & ticks <= look$ends[2]]
  labels <- format(ticks, big.mark = ",", trim = TRUE)
  text <- key(legend = rep("", 7), pch = NA, text.width = max(graphics::strwidth(labels, cex = 0.8)))$text
  left <- text$x[1] - graphics::xinch(0.17)
  steps <- seq(text$y[7], text$y[1], length.out = length(look$shades) + 1)
  graphics::rect(left, steps[-1], left + graphics::xinch(0.13), steps[-length(steps)], col = look$shades, border = NA)
  heights <- text$y[7] + (ticks - look$ends[1]) / diff(look$ends) * (text$y[1] - text$y[7])
  graphics::text(text$x[1], heights, labels, adj = 0, cex = 0.8)
}

emptiest_corner <- function(points) {
  across <- graphics::grconvertX(points[, 1], "user", "npc")
  up <- graphics::grconvertY(points[, 2], "user", "npc")
  counts <- c(
    topright = sum(across > 0.65 & up > 0.8, na.rm = TRUE), topleft = sum(across < 0.35 & up > 0.8, na.rm = TRUE),
    bottomright = sum(across > 0.65 & up < 0.2, na.rm = TRUE), bottomleft = sum(across < 0.35 & up < 0.2, na.rm = TRUE)
  )
  names(which.min(counts))
}
