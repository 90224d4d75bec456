#' Plot a regression
#'
#' With no `along`, the coefficients and their intervals. Otherwise each factor's mean along that covariate, with a
#' band, over the subjects' own lines. The means are averaged over the formula's other covariates.
#'
#' @param x,object A result of [fsdam_regress()].
#' @param along,by Names of variables of the formula: the horizontal axis, and the groups.
#' @param ... For `plot()`, graphical parameters such as `main`, `xlab` and `col`. Empty for `autoplot()`.
#' @return `plot()` gives the numbers that were drawn, invisibly, and `autoplot()` a ggplot object.
#' @examplesIf fsdam_available() && requireNamespace("survival", quietly = TRUE)
#' patients <- survival::pbc
#' fit <- fsdam(patients[c("bili", "albumin", "ast", "copper", "protime")], 1)
#' result <- fsdam_regress(fit, ~ sex + age, patients)
#' plot(result)
#' plot(result, along = "age", by = "sex")
#' @export
plot.fsdam_regression <- function(x, along = NULL, by = NULL, ...) {
  call <- sys.call()
  draw <- if (is.null(along)) draw_coefficients else draw_trajectories
  invisible(draw(regression_figure(x, along, by, call), as_style(list(...), call)))
}

#' @rdname plot.fsdam_regression
#' @exportS3Method ggplot2::autoplot
autoplot.fsdam_regression <- function(object, along = NULL, by = NULL, ...) { # nolint: object_name_linter.
  call <- sys.call()
  no_dots(call, ...)
  draw <- if (is.null(along)) gg_coefficients else gg_trajectories
  draw(regression_figure(object, along, by, call))
}

regression_figure <- function(result, along, by, call) {
  columns <- formula_columns(result$fixed, result$data, call)
  design_at <- function(rows, chosen) {
    grid <- columns[rows + 1, , drop = FALSE]
    for (name in names(chosen)) grid[[name]] <- columns[[name]][chosen[[name]] + 1]
    unname(model_matrix(result$fixed, grid, call))
  }
  table <- as_table(without_dates(columns, names(columns)), "data", call)
  arguments <- list(
    step = "figure", level = result$level, X = table, scores = unname(result$scores), design_at = design_at
  )
  ask("regression", c(arguments, result$state, scalars(list(along = along, by = by), call)), call)
}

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

key_above <- function(labels, colours) {
  graphics::legend(
    mean(graphics::par("usr")[1:2]), graphics::par("usr")[4], labels,
    col = colours, lwd = 2, horiz = TRUE, xjust = 0.5, yjust = 0, bty = "n", xpd = NA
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
    mfrow = rev(grDevices::n2mfrow(m)), mar = c(3.5, 3.5, 2, 0.6), mgp = c(2.2, 0.7, 0),
    oma = c(1.8 * nzchar(outer$sub), 0, 1.5 * !is.null(outer$main), 0)
  )
  for (j in seq_len(m)) {
    axes(
      across, c(numbers$lower[, j], numbers$upper[, j], own$y[, j]), style[!names(style) %in% names(outer)],
      xlab = numbers$along, ylab = paste0(numbers$components[j], ", in SDs"), xaxt = if (length(numbers$ticks)) "n"
    )
    if (length(numbers$ticks)) graphics::axis(1, seq_along(numbers$ticks) - 1, numbers$ticks)
    graphics::segments(own$x[from], own$y[from, j], own$x[from + 1], own$y[from + 1, j], col = faint(0.25, from))
    graphics::points(own$x[lone], own$y[lone, j], col = faint(0.45, lone), pch = 16, cex = 0.7)
    for (g in seq_along(numbers$groups)) {
      at <- which(means$group == g - 1)
      band <- c(numbers$lower[at, j], numbers$upper[rev(at), j])
      shade <- grDevices::adjustcolor(colours[g], 0.3)
      if (!length(numbers$ticks)) graphics::polygon(means$x[c(at, rev(at))], band, col = shade, border = NA)
      graphics::lines(means$x[at], means$y[at, j], col = colours[g], lwd = 2.5)
    }
    at <- which(barred(numbers))
    own_colours <- colours[means$group[at] + 1]
    graphics::segments(means$x[at], numbers$lower[at, j], y1 = numbers$upper[at, j], col = own_colours, lwd = 2.5)
    graphics::points(means$x[at], means$y[at, j], col = own_colours, pch = 16, cex = 1.4)
    if (j == 1 && nzchar(numbers$by)) key_above(paste(numbers$by, numbers$groups, sep = ": "), colours)
  }
  graphics::title(main = outer$main, outer = TRUE, line = 0.3)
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
  limits <- ggplot2::aes(ymin = .data$lower, ymax = .data$upper, fill = .data$group)
  ticks <- numbers$ticks
  ggplot2::ggplot(means, ggplot2::aes(.data$x, .data$y, colour = .data$group, group = .data$line)) +
    ggplot2::geom_line(data = own[!lone, ], alpha = 0.2, show.legend = FALSE) +
    ggplot2::geom_point(data = own[lone, ], alpha = 0.4, size = 1, show.legend = FALSE) +
    ggplot2::geom_ribbon(limits, means[!barred(numbers), ], alpha = 0.3, colour = NA, show.legend = FALSE) +
    ggplot2::geom_line(data = joined, linewidth = 1.1, show.legend = nzchar(numbers$by)) +
    ggplot2::geom_pointrange(limits, means[barred(numbers), ], linewidth = 1, show.legend = nzchar(numbers$by)) +
    ggplot2::scale_colour_manual(values = safe_colours, aesthetics = c("colour", "fill")) +
    ggplot2::facet_wrap(~component) +
    ggplot2::labs(x = numbers$along, y = "Factor, in SDs", colour = numbers$by, fill = numbers$by) +
    ggplot2::labs(caption = paste(strwrap(numbers$note, 70), collapse = "\n")) +
    if (length(ticks)) ggplot2::scale_x_continuous(breaks = seq_along(ticks) - 1, labels = ticks, minor_breaks = NULL)
}
