# The scree plot, the heat map and the curves in ggplot2.

gg_errors <- function(numbers) {
  methods <- c("Nonlinear", "Linear PCA")
  errors <- data.frame(
    components = numbers$components, mse = c(numbers$mse, numbers$pca_mse),
    method = factor(rep(methods, each = length(numbers$mse)), methods)
  )
  ggplot2::ggplot(errors, ggplot2::aes(.data$components, .data$mse, colour = .data$method)) +
    ggplot2::geom_line(ggplot2::aes(linetype = .data$method)) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$method), size = if (nrow(errors) > 60) 1 else 2) +
    ggplot2::scale_colour_manual(values = c(safe_colours[1], grey)) +
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits)))) +
    ggplot2::expand_limits(y = 0) +
    ggplot2::labs(x = "Number of components", y = "Mean squared error", colour = NULL, linetype = NULL, shape = NULL)
}

gg_map <- function(numbers) {
  map <- map_of(numbers)
  values <- map$values
  cells <- data.frame(
    variable = factor(numbers$names, rev(unique(numbers$names)))[row(values)],
    component = factor(numbers$components, numbers$components)[col(values)],
    correlation = as.vector(values)
  )
  if (!is.null(numbers$clusters)) cells$cluster <- factor(numbers$clusters, unique(numbers$clusters))[row(values)]
  colours <- grDevices::hcl.colors(11, "RdBu", rev = TRUE)[(6 + 5 * map$least):11]
  size <- min(9, 400 / nrow(values))
  ggplot2::ggplot(cells, ggplot2::aes(.data$component, .data$variable)) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$correlation)) +
    ggplot2::geom_text(
      ggplot2::aes(
        label = sprintf("%.2f", round(.data$correlation, 2) + 0),
        colour = I(ifelse(abs(.data$correlation) > 0.6, "white", "black"))
      ),
      function(cells) cells[!is.na(cells$correlation), ],
      size = size, size.unit = "pt"
    ) +
    ggplot2::geom_hline(yintercept = nrow(values) + 0.5 - numbers$dividers) +
    ggplot2::scale_fill_gradientn(colours = colours, limits = c(map$least, 1)) +
    ggplot2::scale_x_discrete(expand = c(0, 0)) +
    ggplot2::guides(y = ggplot2::guide_axis(theme = ggplot2::theme(axis.text.y = ggplot2::element_text(size = size)))) +
    ggplot2::labs(x = "Component", y = NULL, fill = paste(strwrap(map$label, 14), collapse = "\n"))
}

gg_curves <- function(numbers, drawn) {
  axis <- panel_axis(numbers$axes)
  long <- function(x, values) {
    table <- data.frame(.score = rep(x, ncol(values)), .value = as.vector(values), .height = axis$heights(values))
    table$.variable <- factor(numbers$names, unique(numbers$names))[col(values)]
    table
  }
  points <- long(numbers$scores, numbers$values)
  key <- unlist(numbers$key)
  points$.cell <- factor(key[numbers$marks + 1], key)
  points[names(drawn)] <- drawn[as.vector(row(numbers$values)), , drop = FALSE]
  curves <- long(numbers$grid, numbers$curves)
  band <- if (!is.null(numbers$lower)) {
    curves[c(".lower", ".upper")] <- lapply(numbers[c("lower", "upper")], axis$heights)
    limits <- ggplot2::aes(ymin = .data$.lower, ymax = .data$.upper)
    ggplot2::geom_ribbon(limits, curves, fill = safe_colours[2], alpha = 0.3)
  }
  dots <- if (nrow(points)) {
    by_kind <- function(scale, values) scale(NULL, values = stats::setNames(values, key), breaks = key[-1])
    list(
      ggplot2::geom_point(
        ggplot2::aes(colour = .data$.cell, shape = .data$.cell, size = .data$.cell),
        alpha = 0.6, na.rm = TRUE
      ),
      by_kind(ggplot2::scale_colour_manual, mark_colours), by_kind(ggplot2::scale_shape_manual, mark_shapes),
      by_kind(ggplot2::scale_size_manual, c(0.8, 0.8, 0.8, 0.8, 2)),
      ggplot2::theme(legend.position = "top")
    )
  }
  titles <- function(names) ifelse(nchar(names) > 14 & length(numbers$names) > 4, on_two_lines(names), names)
  ggplot2::ggplot(points, ggplot2::aes(.data$.score, .data$.height)) +
    dots +
    band +
    ggplot2::geom_line(data = curves, colour = safe_colours[2], linewidth = 0.9) +
    ggplot2::facet_wrap(~.variable, scales = "free_y", labeller = ggplot2::as_labeller(titles)) +
    axis$scale +
    ggplot2::labs(x = numbers$label, y = curves_ylab)
}

# The panels' one vertical `scale`, and the `heights` on it of a matrix with a column for each.
panel_axis <- function(axes) {
  field <- function(name) unlist(lapply(axes, `[[`, name))
  if (length(field("ticks")) == 0) {
    return(list(heights = as.vector))
  }
  if (all(field("log")) && all(field("shift") == 0)) {
    labels <- function(ticks) vapply(ticks, format, "", big.mark = ",", scientific = 3)
    return(list(heights = as.vector, scale = ggplot2::scale_y_log10(labels = labels)))
  }
  # Facets cannot differ in their transformation, so panel j takes the heights from 2j to 2j + 1.
  place <- function(values, j) {
    spaced <- function(x) if (axes[[j]]$log) log(x + axes[[j]]$shift) else x
    2 * j + (spaced(values) - spaced(axes[[j]]$limits[1])) / diff(spaced(axes[[j]]$limits))
  }
  ticks <- lapply(axes, function(axis) {
    round <- pretty(axis$limits)
    round <- round[round >= axis$limits[1] & round <= axis$limits[2]]
    if (length(axis$ticks)) axis else list(ticks = round, labels = format(round, big.mark = ",", trim = TRUE))
  })
  list(
    heights = function(values) as.double(unlist(lapply(seq_along(axes), function(j) place(values[, j], j)))),
    scale = ggplot2::scale_y_continuous(
      breaks = unlist(Map(function(each, j) place(each$ticks, j), ticks, seq_along(axes))),
      labels = unlist(lapply(ticks, `[[`, "labels")), minor_breaks = NULL
    )
  )
}
