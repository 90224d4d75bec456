#' Regress the factors on arm, time and covariates
#'
#' Tests whether the factors differ between arms or change with time, in one model of the markers and the study's
#' design. Use it in place of `lm()` or `lmer()` on the scores. Their tests can be far off where assays are near their
#' floor, where plates are nested in arms, or where only some rows have the good assays.
#'
#' The factors of a row are a linear function of its covariates, plus its subject's random intercept and slopes, plus
#' normal noise. The markers measure the factors as in [monotone_factors()], whose links and curves are refitted with
#' the coefficients. Each factor has mean 0 and variance 1 over the weighted rows, so a coefficient is in standard
#' deviations.
#'
#' The markers, their plan, and the factors' number and orientation come from `fit`. So do its `adjust` columns, which
#' need not be in the formula: groups, such as plates, get random effects.
#'
#' The standard errors are robust, and take the subject as the unit. They include the uncertainty of the links, the
#' curves and the plates. The degrees of freedom are few where the plates or the subjects are.
#'
#' An interaction is a statement about a scale. Here the scale is the one on which the factors are normal, given the
#' covariates. [summary()][predict.fsdam_regression] tests each interaction again with straight curves, and says whether
#' the answer changes.
#'
#' Missed visits are taken to be missing at random, and covariates may not be missing. The p values are not adjusted for
#' multiplicity: with several factors and no primary one, take the test on `"all"` from [anova()].
#'
#' @param fit A result of [fsdam()], [monotone_factors()] or [fsdam_load()].
#' @param formula The fixed effects, with no response: `~ arm * day`, `~ site + splines::ns(day, 3)`.
#' @param data A data frame with the fit's markers and `adjust` columns, and those that the other arguments name. By
#'   default the fit's own. A row with no marker measured takes no part, and is forecast.
#' @param subject The name of the column that identifies each row's subject, who then has a random intercept.
#' @param random A formula of up to four random slopes for each subject, such as `~day`.
#' @param weights Sampling weights, the same in all of a subject's rows. A weighted fit brings its own if `data`
#'   has its rows in their order, and otherwise asks for them.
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
#' @seealso `vignette("visits", "fsdamr")`
#' @examplesIf fsdam_available() && requireNamespace("survival", quietly = TRUE)
#' visits <- transform(survival::pbcseq, year = day / 365.25)
#' visits$arm <- factor(visits$trt, 0:1, c("placebo", "drug"))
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
  if (!is.null(subject) && !(is.character(subject) && length(subject) == 1 && !is.na(subject))) {
    refuse("subject", "the name of a column of `data`", subject, call)
  }
  if (is.null(weights) && !is.null(fit$weights) && !is.null(fit[["data"]]) && in_training_order(fit, data)) {
    weights <- fit$weights
  }
  fixed <- learn_formula(formula, "formula", data, call)
  if (is.null(random) && !is.null(subject)) random <- stats::as.formula("~1", baseenv())
  slopes <- if (!is.null(random)) learn_formula(random, "random", data, call)
  study <- list(
    data = data, formula = formula, subject = subject, weights = weights, level = level, fixed = fixed, random = slopes
  )
  reply <- ask_of_study("fit", fit, study, scalars(list(level = level), call), call)
  components <- reply$model$components
  reply$model <- new_fsdam(reply$model, device = fit$model$device)
  by_row <- c("scores", "standard_errors")
  reply[by_row] <- lapply(reply[by_row], labelled, row_labels(data), components)
  names(reply$agreement) <- components
  new_tables(c(reply, study, call = match.call()), "fsdam_regression")
}

# A step of the regression that needs the markers of `fit`, and the table and formulas of `study`.
ask_of_study <- function(step, fit, study, arguments, call) {
  data <- study$data
  variables <- c(study$fixed$variables, study$random$variables)
  table <- as_table(without_dates(data, variables), "data", call, wanted_by(fit, c(study$subject, variables)))
  formulas <- list(
    fixed = design_of(study$fixed, data, call), variables = as.list(study$fixed$variables),
    random = if (!is.null(study$random)) design_of(study$random, data, call), subject = study$subject
  )
  shared <- list(step = step, model = fit$model, X = table, formulas = formulas)
  ask("regression", c(shared, list(sample_weight = as_weights(study$weights, call)), arguments), call)
}
