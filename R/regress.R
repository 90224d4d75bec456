#' Regress the factors on arm, time and covariates
#'
#' Fits one model of the markers and the study's design, and tests whether the factors differ between arms or change
#' with time. Use it in place of `lm()` or `lmer()` on the scores, whose tests are far off where assays are near their
#' floor, where plates are nested in arms, or where only some rows have the good assays.
#'
#' The markers, their plan, the `adjust` columns, and the factors' number and orientation come from `fit`. The links and
#' curves of [monotone_factors()] are refitted with the coefficients. Each factor has mean 0 and variance 1 over the
#' weighted rows, so a coefficient is in standard deviations. Adjusted groups, such as plates, have random effects.
#'
#' Standard errors are a sandwich by subject. They include what is uncertain of the links, the curves and the plates,
#' and hold if the random part is wrong. The degrees of freedom are Satterthwaite's.
#'
#' An interaction is a statement about a scale, and here the scale is the one on which the factors are normal given the
#' covariates. To see whether a finding rests on it, run the regression again on a
#' `monotone_factors(flexibility = c(0, 1))`.
#'
#' @param fit A result of [fsdam()], [monotone_factors()] or [fsdam_load()].
#' @param formula The fixed effects, with no response: `~ arm * day`, `~ site + splines::ns(day, 3)`.
#' @param data A data frame with the fit's markers and `adjust` columns, and those that the other arguments name. By
#'   default the fit's own. A row with no marker measured takes no part, and is forecast.
#' @param subject The name of the column that identifies each row's subject, who then has a random intercept.
#' @param random A formula of the subjects' random slopes, such as `~day`.
#' @param weights Sampling weights, the same in all of a subject's rows. By default the fit's own, if `data` has its rows.
#' @param level The coverage of the intervals.
#' @return A list of class `fsdam_regression`, with [methods][predict.fsdam_regression] and
#'   [plots][plot.fsdam_regression]. It holds participants' data: keep it with [saveRDS()], and share only its `model`.
#' \describe{
#'   \item{`coefficients`}{For each `component` and `term`, the `estimate`, `std_error`, `df` and `p_value`, and the
#'     interval from `lower` to `upper`.}
#'   \item{`terms`}{An F test that all of a term's coefficients are 0, on each factor and on `"all"` together.}
#'   \item{`scores`, `standard_errors`}{Each row's factors, given its markers, its covariates and its subject's other
#'     rows. They are drawn towards the regression, so do not test them.}
#'   \item{`variances`}{Of the subjects' intercepts and slopes, of the rows within subjects, and of adjusted groups.}
#'   \item{`agreement`}{Each factor's Spearman correlation with the component of `fit` that it stands for.}
#'   \item{`model`}{The refitted [monotone_factors()].}
#'   \item{`converged`}{Whether the fit ended before its `max_iter`.}
#' }
#' @examplesIf fsdam_available() && requireNamespace("survival", quietly = TRUE)
#' visits <- transform(survival::pbcseq, year = day / 365.25, arm = factor(trt, 0:1, c("placebo", "drug")))
#' fit <- fsdam(visits[c("bili", "albumin", "ast", "platelet", "protime")], 1)
#' result <- fsdam_regress(fit, ~ arm * year, visits, subject = "id", random = ~year)
#' result
#' plot(result, along = "year", by = "arm")
#' @export
fsdam_regress <- function(fit, formula, data = NULL, subject = NULL, random = NULL, weights = NULL, level = 0.95) {
  call <- sys.call()
  check_fit(fit, call)
  data <- rows_of(fit, data, "data", call)
  if (!is.data.frame(data)) refuse("data", "a data frame", data, call)
  if (!is.null(subject) && !(is.character(subject) && length(subject) == 1)) {
    refuse("subject", "the name of a column of `data`", subject, call)
  }
  if (is.null(weights) && !is.null(fit$weights) && !is.null(fit[["data"]]) && in_training_order(fit, data)) {
    weights <- fit$weights
  }
  fixed <- learn_formula(formula, "formula", data, call)
  if (is.null(random) && !is.null(subject)) random <- stats::as.formula("~1", baseenv())
  slopes <- if (!is.null(random)) learn_formula(random, "random", data, call)
  variables <- c(fixed$variables, slopes$variables)
  table <- study_table(without_dates(data, variables), subject, "data", call, wanted_by(fit, c(subject, variables)))
  arguments <- list(
    step = "fit", model = fit$model, X = table, fixed = design_of(fixed, data, call),
    random = if (!is.null(slopes)) design_of(slopes, data, call), variables = as.list(fixed$variables),
    sample_weight = as_weights(weights, call)
  )
  reply <- ask("regression", c(arguments, scalars(list(subject = subject, level = level), call)), call)
  components <- reply$model$components
  reply$model <- new_fsdam(reply$model, device = fit$model$device)
  by_row <- c("scores", "standard_errors")
  reply[by_row] <- lapply(reply[by_row], labelled, row_labels(data), components)
  names(reply$agreement) <- components
  own <- list(data = data, formula = formula, subject = subject, fixed = fixed, random = slopes, call = match.call())
  new_tables(c(reply, own), "fsdam_regression")
}

# Subjects' numbers can be too long for a double.
study_table <- function(data, subject, name, call, wanted = subject) {
  if (!is.null(subject) && inherits(data[[subject]], "integer64")) data[[subject]] <- as_digits(data[[subject]])
  as_table(data, name, call, wanted)
}
