#' Learn new plates
#'
#' A fit with `adjust` refuses rows from a plate that it has not seen. This learns such plates, and leaves every earlier
#' score as it was.
#'
#' If some samples were run again on the new plates, give their earlier rows as `reference`. The plates' effects then
#' come from those bridging samples, and a real difference between the old and the new rows stays.
#'
#' Otherwise the rows of a new plate are taken to be like the training rows, given the `preserve` columns. Its effect
#' is shrunk by how much the training plates differed, and a warning says if it is far more than they did.
#'
#' @inheritParams fsdam_impute
#' @param newdata A data frame with the markers and covariates of the new plates' rows.
#' @param weights Sampling weights of those rows.
#' @param reference A data frame of earlier rows, on plates that the fit knows.
#' @param by The name of the column that identifies the samples, in both `newdata` and `reference`.
#' @return A copy of `fit` that also knows the new plates.
#' @examplesIf fsdam_available()
#' study <- cbind(fsdam_simulate(seed = 1)$data, plate = rep(c("A", "B", "C", "D", "E"), 50))
#' fit <- fsdam(subset(study, plate != "E"), 3, adjust = "plate")
#' fit <- fsdam_calibrate(fit, subset(study, plate == "E"))
#' head(predict(fit, study))
#'
#' # Ten of the samples are run again on a plate that reads high.
#' study$sample <- 1:250
#' again <- transform(study[1:10, ], plate = "F", Y1 = Y1 + 0.3)
#' fsdam_calibrate(fit, again, reference = study, by = "sample")$effects
#' @export
fsdam_calibrate <- function(fit, newdata, weights = NULL, reference = NULL, by = NULL) {
  call <- sys.call()
  check_fit(fit, call)
  arguments <- c(
    list(sample_weight = as_weights(weights, call)), scalars(list(by = by), call),
    list(reference = if (!is.null(reference)) as_table(reference, "reference", call, wanted_by(fit, by)))
  )
  reply <- ask_of_rows("calibrate", fit, newdata, arguments, call, by)
  fit$model$state <- reply$state
  fit[c("description", "overview")] <- reply[c("description", "overview")]
  fit["effects"] <- list(effects_table(reply$effects, reply$names))
  fit
}
