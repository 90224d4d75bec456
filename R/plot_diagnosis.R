#' Plot a diagnosis
#'
#' The top line has every row's distance from the fit. Under it are the most distant rows, each with the marker
#' that fits worst and its numbers of cells that were measured, censored, missing and suspect.
#'
#' @param x A result of [fsdam_diagnose()], or some of its rows.
#' @param ... Graphical parameters such as `main` and `xlim`; `col` is the colour of the outlying rows.
#' @param n_rows How many rows to name.
#' @return The numbers that were drawn, as a list, invisibly.
#' @examplesIf fsdam_available()
#' markers <- fsdam_simulate(seed = 1)$data
#' markers[1, c("Y1", "Y5", "Y7")] <- markers[2, c("Y1", "Y5", "Y7")]
#' plot(fsdam_diagnose(fsdam(markers, 3)))
#' @export
plot.fsdam_diagnosis <- function(x, ..., n_rows = 20) {
  call <- sys.call()
  style <- as_style(list(...), call)
  sent <- function(column) if (is_numbers(column)) array(as_numbers(column)) else as.list(as_utf8(column))
  result <- list(columns = lapply(x, sent), index = sent(rownames(x)))
  arguments <- c(list(name = "diagnosis", result = result), scalars(list(n_rows = n_rows), call))
  numbers <- ask("figure", arguments, call, list(result = "x", diagnose = "fsdam_diagnose()"))
  numbers$rows <- numbers$rows + 1
  invisible(draw_diagnosis(numbers, style))
}

draw_diagnosis <- function(numbers, style) {
  heights <- 1 - seq_along(numbers$names)
  line <- graphics::par("csi")
  size <- graphics::par("fin")
  width <- function(labels) max(graphics::strwidth(labels, "inches"))
  widths <- c(width(numbers$names), width(numbers$details))
  cex <- min(0.8, 0.5 * size[1] / sum(widths), 1.1 * (size[2] - 7 * line) / (length(heights) * line))
  sides <- (cex * widths / line + 1) / graphics::par("mex")
  local_par(mar = c(5, sides[1], if (is.null(style$main)) 1 else 3, sides[2]))
  points <- numbers$points
  axes(
    points[, 1], c(0.7, min(heights) - 0.7), style,
    xlab = numbers$label, ylab = "", yaxt = "n", yaxs = "i", note = numbers$note
  )
  graphics::abline(h = heights, col = "#DDDDDD")
  colour <- styled(style, "col", safe_colours[2])
  dots(
    points[, 1], points[, 2], list(cex = ifelse(points[, 2] > -1, 0.5, 1) * (1 + 0.5 * numbers$outlying)),
    ifelse(numbers$outlying, colour, grey), ifelse(numbers$outlying, 18, 16)
  )
  graphics::mtext(numbers$names, 2, 0.4, at = heights, las = 1, cex = cex * graphics::par("cex"))
  graphics::mtext(numbers$details, 4, 0.4, at = heights, las = 1, cex = cex * graphics::par("cex"))
  numbers
}
