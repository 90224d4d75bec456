#' Choose the number of components by cross-validation
#'
#' Hides cells, refits, and predicts them from the rest of their rows with each number of components;
#' linear PCA gets the same masks. The choice is the fewest components, possibly 0, whose error is within one
#' standard error of the least, on paired differences. Masking cannot see a latent that only one marker
#' measures, so markers that the others do not predict are named, and the model is fitted to see which
#' components hold them.
#'
#' @inheritParams fsdam_bootstrap
#' @param x A fit, whose settings and data are used; or a data frame or matrix, for the default method.
#' @param max_components The most to try: by default the number that the fit asked for, or else as many as it
#'   takes for the error to stop falling.
#' @param clusters A vector with a value for each row. The rows of a cluster, such as one participant's visits,
#'   lose the same cells and count as one unit in the standard errors.
#' @param alphas Ridges to try, if not just the fit's own.
#' @param n_folds,n_repeats Each of `n_repeats` masks (4; fewer for a large table) deals every row's cells into
#'   `n_folds` folds (5).
#' @return A list of class `fsdam_cv`, with `print()` and [plot()][plot.fsdam_cv] methods:
#' \describe{
#'   \item{`n_components`, `alpha`}{The choice.}
#'   \item{`still_falling`}{Whether that is just the most that were asked for, so that more may be better.}
#'   \item{`n_leading`}{The fewest components that hold 80% of the choice's gain.}
#'   \item{`lone`}{The markers that the others do not predict: the share of each that is `predicted`, and
#'     the `component` with which a fit first holds half of it, if any.}
#'   \item{`unpredicted`, `n_advised`}{Those that the choice does not hold, and the fewest components that
#'     include all those in `lone`. Lone markers that are more than ten, or half of the table, get none.}
#'   \item{`errors`}{By `alpha` and `n_components`: the `error`, PCA's, the `gain` over one component fewer
#'     and the gain `over_pca`, each with its standard error. `null_error` is the error with no component.}
#'   \item{`variables`}{Each variable's error as a share of its variance, by number of components.}
#' }
#' @examplesIf fsdam_available()
#' cv <- fsdam_cv(fsdam_simulate(seed = 1)$data, seed = 1)
#' cv
#' plot(cv)
#' @export
fsdam_cv <- function(x, max_components = NULL, alphas = NULL, n_folds = NULL, n_repeats = NULL, data = NULL,
                     weights = NULL, seed = NULL, n_jobs = NULL, scheduler = NULL, gpu = NULL, clusters = NULL) {
  call <- sys.call()
  words <- list(most = "max_components", n_components = "max_components")
  arguments <- scalars(list(most = max_components, n_folds = n_folds, n_repeats = n_repeats), call, words)
  arguments$alphas <- several(alphas)
  arguments$clusters <- as_labels(clusters, "clusters", call)
  if (inherits(x, "fsdam")) {
    check_fit(x, call, "x")
  } else {
    if (!is.null(data)) abort("Give the data once: as `x`, or as `data` beside a fit.", call)
    data <- x
    x <- NULL
    words$X <- "x"
  }
  result <- resample("cross_validate", x, data, weights, arguments, seed, n_jobs, scheduler, gpu, call, words)
  result$unpredicted <- as.character(result$unpredicted)
  new_tables(result, "fsdam_cv")
}
