#' Learn new plates
#'
#' A fit with `adjust` refuses rows from a plate that it has not seen. This learns such plates from their
#' own rows, and leaves every earlier score as it was. The rows of a new plate are taken to be like the
#' training rows, given the `preserve` columns if `newdata` has those. A small plate's effect is shrunk.
#'
#' @inheritParams fsdam_impute
#' @param newdata A data frame with the markers and covariates of the new plates' rows.
#' @param weights Sampling weights of those rows.
#' @return A copy of `fit` that also knows the new plates.
#' @examplesIf fsdamr:::engine_at_hand()
#' study <- cbind(fsdam_simulate(seed = 1)$data, plate = rep(c("A", "B", "C", "D", "E"), 50))
#' fit <- fsdam(subset(study, plate != "E"), 3, adjust = "plate")
#' fit <- fsdam_calibrate(fit, subset(study, plate == "E"))
#' head(predict(fit, study))
#' @export
fsdam_calibrate <- function(fit, newdata, weights = NULL) {
  call <- sys.call()
  check_fit(fit, call)
  reply <- ask_of_rows("calibrate", fit, newdata, list(sample_weight = as_weights(weights, call)), call)
  fit$model$state <- reply$state
  fit[c("description", "overview")] <- reply[c("description", "overview")]
  fit
}
