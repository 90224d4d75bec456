#' Which samples fit badly
#'
#' Holds each row against the fit, which has removed nothing. A row is `outlying` if its cells do not go together, as
#' in a mixed-up sample, or if it is far out in most markers, as a blank is. A cell is suspect if it is a code, or if it
#' is both far out in its marker and far from what the rest of its row predicts. That may be a typo or a real extreme.
#'
#' @inheritParams fsdam_impute
#' @param cells Whether to list the suspect cells, in place of the rows.
#' @return A data frame of class `fsdam_diagnosis`, with a row for each of `newdata`'s:
#' \describe{
#'   \item{`measured`, `censored`, `missing`}{Numbers of cells.}
#'   \item{`wild`, `wild_markers`}{The number of suspect cells, and their markers.}
#'   \item{`distance`}{The root mean square of the row's residuals, each over its marker's noise: about 1.}
#'   \item{`outlying`}{Whether that is far beyond the training rows' distances, or the row is far out in most markers.}
#'   \item{`worst`}{The marker that fits worst.}
#' }
#' With `cells = TRUE`, a data frame of each suspect cell's `row` number, `marker`, `value`, `expected` value
#' and `reason`.
#' @examplesIf fsdam_available()
#' markers <- fsdam_simulate(seed = 1)$data
#' markers[1, c("Y1", "Y5", "Y7")] <- markers[2, c("Y1", "Y5", "Y7")]
#' markers$Y2[5] <- 100 * markers$Y2[5]
#' fit <- fsdam(markers, 3)
#' subset(fsdam_diagnose(fit), outlying)
#' fsdam_diagnose(fit, cells = TRUE)
#' @export
fsdam_diagnose <- function(fit, newdata = NULL, cells = FALSE) {
  call <- sys.call()
  check_fit(fit, call)
  if (isFALSE(cells)) {
    return(diagnosed(fit, newdata, call))
  }
  ask_of_rows("diagnose", fit, new_rows(fit, newdata, call), scalars(list(cells = cells), call), call)
}

diagnosed <- function(fit, newdata, call) {
  data <- new_rows(fit, newdata, call)
  found <- ask_of_rows("diagnose", fit, data, list(), call)
  if (!is.null(labels <- row_labels(data))) rownames(found) <- make.unique(replace(labels, is.na(labels), "NA"))
  structure(found, class = c("fsdam_diagnosis", "data.frame"))
}
