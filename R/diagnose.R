#' Which samples fit badly
#'
#' Holds each row against the fit, and says what its cells were. A mixed-up sample, whose cells are each
#' ordinary but do not go together, is `outlying`. A single mistyped cell is `wild` instead, and was set
#' aside before the row was scored.
#'
#' @inheritParams fsdam_impute
#' @return A data frame of class `fsdam_diagnosis`, with a row for each of `newdata`'s:
#' \describe{
#'   \item{`measured`, `censored`, `missing`, `wild`}{Numbers of cells, and the names of the `wild_markers`.}
#'   \item{`distance`}{The root mean square of the row's residuals, each over its marker's noise: about 1.}
#'   \item{`outlying`}{Whether that is far beyond the training rows' distances.}
#'   \item{`worst`}{The marker that fits worst.}
#' }
#' @examplesIf fsdamr:::engine_at_hand()
#' markers <- fsdam_simulate(seed = 1)$data
#' markers[1, c("Y1", "Y5", "Y7")] <- markers[2, c("Y1", "Y5", "Y7")]
#' subset(fsdam_diagnose(fsdam(markers, 3)), outlying)
#' @export
fsdam_diagnose <- function(fit, newdata = NULL) {
  check_fit(fit, sys.call())
  diagnosed(fit, newdata, sys.call())
}

diagnosed <- function(fit, newdata, call) {
  data <- new_rows(fit, newdata, call)
  found <- ask_of_rows("diagnose", fit, data, list(), call)
  if (!is.null(labels <- row_labels(data))) rownames(found) <- make.unique(replace(labels, is.na(labels), "NA"))
  structure(found, class = c("fsdam_diagnosis", "data.frame"))
}
