# The rows' scores in ggplot2. `drawn` holds the user's columns for the rows that are drawn.

gg_scores <- function(numbers, drawn) {
  boxes <- numbers$boxes
  plot <- gg_points(numbers$points, numbers$groups, drawn, key = is.null(boxes)) +
    ggplot2::labs(x = numbers$titles[1], y = numbers$titles[2])
  if (is.null(boxes)) {
    return(plot)
  }
  parts <- c(x = ".x", ymin = ".low", lower = ".q1", middle = ".median", upper = ".q3", ymax = ".high")
  places <- seq_len(nrow(boxes))
  table <- if (is.null(numbers$groups)) data.frame(.x = 1) else by_group(plot$data, places)
  table[parts] <- cbind(places, boxes)
  crowded <- sum(nchar(numbers$box_labels)) > 60
  plot +
    ggplot2::geom_boxplot(
      ggplot2::aes(!!!lapply(parts, as.name), group = .data$.x), table[!is.na(table$.median), ],
      stat = "identity", position = "identity", width = 0.3, fill = NA, inherit.aes = FALSE
    ) +
    ggplot2::scale_x_continuous(
      breaks = places, labels = numbers$box_labels, minor_breaks = NULL,
      guide = ggplot2::guide_axis(angle = if (crowded) 90 else 0)
    )
}

gg_biplot <- function(numbers, drawn) {
  arrows <- data.frame(name = numbers$names, tip = numbers$tips, place = numbers$places)
  arrows$side <- sign(arrows$place.1)
  arrows$end <- arrows$place.1 + arrows$side * 0.06 * nchar(arrows$name) * numbers$reach
  tips <- ggplot2::aes(.data$tip.1, .data$tip.2)
  gg_points(numbers$scores, numbers$groups, drawn) +
    ggplot2::annotate("path", circle(numbers$reach)[, 1], circle(numbers$reach)[, 2], linetype = 3, colour = grey) +
    ggplot2::geom_segment(
      ggplot2::aes(!!!tips, xend = .data$place.1, yend = .data$place.2), arrows,
      colour = no_value, linewidth = 0.25
    ) +
    ggplot2::geom_segment(
      ggplot2::aes(!!!tips, xend = 0, yend = 0), arrows,
      arrow = ggplot2::arrow(length = ggplot2::unit(2, "mm"), ends = "first")
    ) +
    ggplot2::geom_text(
      ggplot2::aes(.data$place.1, .data$place.2, label = .data$name, hjust = (1 - .data$side) / 2), arrows,
      size = 2.5
    ) +
    ggplot2::expand_limits(x = arrows$end) +
    ggplot2::coord_equal() +
    ggplot2::labs(x = numbers$labels[1], y = numbers$labels[2])
}

# A row for each of these groups, with the columns in which every group has one value: facets by those keep a
# group's box or ellipse with its points.
by_group <- function(drawn, groups) {
  first <- match(seq_len(nlevels(drawn$.group)), as.integer(drawn$.group))
  fixed <- vapply(drawn, function(column) NCOL(column) == 1 && identical(column[first][drawn$.group], column), NA)
  drawn[first[groups], fixed, drop = FALSE]
}

gg_points <- function(points, groups, drawn, key = TRUE) {
  count <- length(groups$labels)
  drawn[c(".x", ".y")] <- list(points[, 1], points[, 2])
  drawn$.group <- if (count) factor(groups$values, seq_len(count) - 1, groups$labels) else groups$values
  many <- nrow(points) > 1000
  dots <- function(...) ggplot2::geom_point(..., size = 1.5 - 0.8 * many, alpha = 0.75 - 0.35 * many, na.rm = TRUE)
  plot <- ggplot2::ggplot(drawn, ggplot2::aes(.data$.x, .data$.y))
  if (is.null(groups)) {
    return(plot + dots(colour = safe_colours[1]))
  }
  coloured <- ggplot2::aes(colour = .data$.group)
  plot <- plot + ggplot2::labs(colour = groups$name)
  if (count == 0) {
    return(plot + dots(coloured) + ggplot2::scale_colour_viridis_c(na.value = no_value))
  }
  plot <- plot + ggplot2::scale_colour_manual(values = rep_len(safe_colours, count))
  if (!key) {
    return(plot + dots(coloured, show.legend = FALSE))
  }
  outline <- outlines(groups)
  ellipses <- by_group(drawn, rep_len(seq_len(count), nrow(outline)))
  ellipses[c(".x", ".y")] <- list(outline[, 1], outline[, 2])
  plot +
    dots(ggplot2::aes(colour = .data$.group, shape = .data$.group)) +
    ggplot2::geom_path(coloured, ellipses[!is.na(ellipses$.x), ], show.legend = FALSE) +
    ggplot2::scale_shape_manual(values = rep_len(group_shapes, count)) +
    ggplot2::labs(shape = groups$name)
}
