#' Bootstrap intervals
#'
#' Refits the model to resampled rows, to show how well its components are determined. With `statistic`, it also gives
#' intervals for an analysis in which the components predict an outcome. To test whether they differ between arms or
#' change with time, use [fsdam_regress()].
#'
#' Every replicate uses the fit's [plan][fsdam_plan], and its components are matched to the fit's by their Spearman
#' correlations. A replicate depends only on the seed and its number, so the workers do not change the result. The
#' model's own figures get bias-corrected normal intervals. A `statistic` gets percentile intervals, which at 95% need
#' at least 39 replicates.
#'
#' @param fit A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param n_boot The number of replicates, by default 200.
#' @param strata,clusters Vectors with a value for each row. Rows, or whole clusters such as one
#'   participant's visits, are drawn within strata. Strata of one unit are pooled, with a warning.
#' @param statistic A `function(rows, weights, scores)` that gives one or more numbers, such as a model's
#'   coefficients, to get intervals that include the components' uncertainty. It is called for the fit and
#'   then for each replicate, with the numbers of the rows drawn (repeats included), their weights (or ones),
#'   and a data frame of their normal scores under that replicate's fit. A replicate in which it stops or
#'   is not finite is counted and left out, with a warning. After those three it may name two more arguments:
#'   * `clusters` labels the drawn rows' clusters, so that a participant who is drawn twice is two participants to a
#'     mixed model.
#'   * `model` is the replicate's fit, for `predict(model, newdata, type)` with the types `"code"`, `"normal"` and
#'     `"se"`. It can score a follow-up visit.
#'
#'   If a preserved column is constant within each plate, a `statistic` needs the plates as `clusters`.
#' @param level The intervals' nominal coverage, by default 0.95.
#' @param keep_scores Whether to keep `scores` and `counts`; by default up to 50 million scores.
#' @param data,weights What the model was fitted to; needed only for a loaded model.
#' @param seed A seed. `NULL` draws one from R's generator, so [set.seed()] works.
#' @param n_jobs The number of local workers, by default one for each core.
#' @param scheduler The address of a running Dask scheduler, whose workers have the Python package
#'   `fsdam`, to use in place of local cores.
#' @param gpu A GPU's number, or -1 for the CPU. By default, the fit's choice.
#' @return A list of class `fsdam_bootstrap`, with `print()` and [plot()][plot.fsdam_bootstrap] methods:
#' \describe{
#'   \item{`components`}{Variance explained with intervals; each component's median `agreement` with its
#'     match, and the shares of replicates in which it was `reproduced` (an agreement of 0.9) and in which
#'     it `swapped` its place.}
#'   \item{`statistic`}{A row for each of its values: the fit's `estimate`, the interval, and the number of
#'     replicates in which it `failed`. `statistic_replicates` has each replicate's values, and `statistic_level` the
#'     intervals' level, which is under `level` if the replicates are too few for that.}
#'   \item{`correlations`}{Each variable's Spearman correlation with each component, its interval, and
#'     its `support`: the share of replicates in which the variable follows that component most.}
#'   \item{`agreement`, `mse`}{Replicates by components: the absolute Spearman correlation with the fit's
#'     component, and the error.}
#'   \item{`bands`}{Pointwise limits of the curves, which [plot.fsdam()] draws.}
#'   \item{`scores`}{Replicates by rows by components: each replicate's scores for the original rows.}
#'   \item{`counts`}{Replicates by rows: how often each row was drawn.}
#' }
#' @examplesIf fsdam_available()
#' simulated <- fsdam_simulate(seed = 1)
#' fit <- fsdam(simulated$data, 3)
#' case <- rbinom(250, 1, simulated$latents[, 1])
#' odds_ratios <- function(rows, weights, scores) {
#'   exp(coef(glm(case[rows] ~ C1 + C2 + C3, quasibinomial, scores, weights)))[-1]
#' }
#' boot <- fsdam_bootstrap(fit, n_boot = 50, statistic = odds_ratios, seed = 1)
#' boot
#' plot(fit, "decoder.func", bootstrap = boot)
#' @export
fsdam_bootstrap <- function(fit, n_boot = NULL, strata = NULL, clusters = NULL, level = NULL, keep_scores = NULL,
                            data = NULL, weights = NULL, seed = NULL, n_jobs = NULL, scheduler = NULL, gpu = NULL,
                            statistic = NULL) {
  call <- sys.call()
  check_fit(fit, call)
  arguments <- c(
    scalars(list(n_boot = n_boot, level = level, keep_scores = keep_scores), call),
    list(strata = as_labels(strata, "strata", call), clusters = as_labels(clusters, "clusters", call)),
    list(statistic = as_statistic(statistic, wanted_by(fit), call))
  )
  result <- resample("bootstrap", fit, data, weights, arguments, seed, n_jobs, scheduler, gpu, call)
  colnames(result$mse) <- colnames(result$agreement) <- rownames(result$components)
  if (!is.null(result$scores)) {
    dimnames(result$scores) <- list(NULL, row_labels(rows_of(fit, data, "data", call)), colnames(result$mse))
  }
  new_tables(result, "fsdam_bootstrap")
}

# The parts of a bootstrap that a summary or a plot needs.
as_bootstrap <- function(bootstrap, call) {
  if (is.null(bootstrap)) {
    return(NULL)
  }
  if (!inherits(bootstrap, "fsdam_bootstrap")) refuse("bootstrap", "a result of `fsdam_bootstrap()`", bootstrap, call)
  list(
    components = c(lapply(bootstrap$components, array), list(component = as.list(rownames(bootstrap$components)))),
    correlations = list(support = array(bootstrap$correlations$support)),
    bands = bootstrap$bands,
    fit_mse = bootstrap$fit_mse
  )
}
