# A regression's plots in ggplot2.

gg_coefficients <- function(numbers) {
  cells <- data.frame(
    term = factor(numbers$terms, rev(numbers$terms))[row(numbers$estimate)],
    component = factor(numbers$components, numbers$components)[col(numbers$estimate)],
    lapply(numbers[c("estimate", "lower", "upper")], as.vector)
  )
  limits <- ggplot2::aes(xmin = .data$lower, xmax = .data$upper, colour = .data$component)
  ggplot2::ggplot(cells, ggplot2::aes(.data$estimate, .data$term, group = -as.integer(.data$component))) +
    ggplot2::geom_vline(xintercept = 0, colour = grey) +
    ggplot2::geom_pointrange(limits, position = ggplot2::position_dodge(0.6), size = 0.3) +
    ggplot2::scale_colour_manual(values = rep_len(safe_colours, length(numbers$components))) +
    ggplot2::labs(x = numbers$label, y = NULL, colour = NULL)
}

gg_trajectories <- function(numbers) {
  long <- function(lines) {
    data.frame(
      line = lines$line, group = factor(numbers$groups, numbers$groups)[lines$group + 1], x = lines$x,
      y = as.vector(lines$y), component = factor(numbers$components, numbers$components)[col(lines$y)]
    )
  }
  means <- data.frame(long(dodged_means(numbers)), lapply(numbers[c("lower", "upper")], as.vector))
  own <- long(numbers$subjects)
  lone <- alone(numbers$subjects$line)
  joined <- means[!alone(numbers$means$line), ]
  dotted <- means[barred(numbers), ]
  limits <- ggplot2::aes(ymin = .data$lower, ymax = .data$upper, fill = .data$group)
  ticks <- numbers$ticks
  ggplot2::ggplot(means, ggplot2::aes(.data$x, .data$y, colour = .data$group, group = .data$line)) +
    ggplot2::geom_line(data = own[!lone, ], alpha = 0.2, show.legend = FALSE) +
    ggplot2::geom_point(data = own[lone, ], alpha = 0.4, size = 1, show.legend = FALSE) +
    ggplot2::geom_ribbon(limits, means[!barred(numbers), ], alpha = 0.3, colour = NA, show.legend = FALSE) +
    ggplot2::geom_line(data = joined, linewidth = 1.1, show.legend = nzchar(numbers$by)) +
    ggplot2::geom_linerange(ggplot2::aes(!!!limits[1:2]), dotted, colour = "black") +
    ggplot2::geom_point(
      ggplot2::aes(fill = .data$group), dotted,
      shape = 21, size = 2.2, colour = "black", show.legend = nzchar(numbers$by) && nrow(dotted) > 0
    ) +
    ggplot2::scale_colour_manual(values = safe_colours, aesthetics = c("colour", "fill")) +
    ggplot2::facet_wrap(~component) +
    ggplot2::labs(x = numbers$along, y = "Factor, in SDs", colour = numbers$by, fill = numbers$by) +
    ggplot2::labs(caption = paste(strwrap(numbers$note, 70), collapse = "\n")) +
    if (length(ticks)) ggplot2::scale_x_continuous(breaks = seq_along(ticks) - 1, labels = ticks, minor_breaks = NULL)
}
