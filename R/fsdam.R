#' Monotone nonlinear principal components
#'
#' Summarises a panel of markers by a few scores, as [prcomp()] does, but with curves in place of straight lines. The
#' components are found one after another, and every marker rises or falls with the newest one when the earlier ones are
#' held fixed. This is the forward stepwise deep autoencoder (FS-DAM) of Fong and Xu (2021).
#'
#' Give the panel as the laboratory exported it, with its raw scales, detection limits, ordinal items and gaps. Every
#' measured value is kept, and [`fit$plan`][fsdam_plan] shows what was decided about each marker. Gaps are taken to be
#' missing at random. A value below a detection limit is not missing: give it as `"<0.5"`, or name the limit in `lower`.
#'
#' To test whether the components differ between arms or change with time, give the fit to [fsdam_regress()].
#'
#' The default `"exact"` method is monotone and uncorrelated by construction. The `"published"` method is the paper's
#' penalised recipe, for reproducing earlier work; see `vignette("from-cran", "fsdamr")`. The arguments up to `verbose`,
#' and the first six fields of the result, are those of CRAN's FSDAM package.
#'
#' The result holds plain arrays, so [saveRDS()] works. **That file holds the participants' data**, in
#' `data`, `code` and `prediction`. [fsdam_save()] writes the model alone.
#'
#' @param dat A data frame or matrix with at least three rows. A marker is numbers, an ordered factor,
#'   or text in which cells such as `"<0.5"`, `">1e5"` and `"<LOD"` are censored. Constant and empty
#'   columns are left out of the fit, with a warning.
#' @param opt_numCode,n_components The number of components, under either name. `NULL` takes as many as are possible,
#'   which is the number of columns unless some are redundant.
#' @param opt_seed A seed for the engine's own generator. `NULL` draws one from R's. The exact method
#'   with one start does not depend on it.
#' @param opt_model Published method: `"n"` for forward stepwise (the default) or `"o"` for sequential.
#' @param opt_gpu A negative number for the CPU, or a GPU's number. An explicit `0` with no GPU uses the
#'   CPU. Left alone, a GPU is used only where there is one and the work is large.
#' @param opt_k Hidden units: by default 64 for the exact method and 100 for the published one.
#' @param opt_nEpochs Published method: steps for each component, by default 10,000.
#' @param opt_constr Published method: `"newpenalization"` (the default; slopes penalised on a grid),
#'   `"penalization"` (at the rows, always summed), `"deltapenalization"` (differences between
#'   neighbours), `"constrained"` (weights clamped at 0) or `"none"`.
#' @param opt_tuneParam,opt_ortho Published method: the weights of the slope penalty (by default 10)
#'   and of the covariance penalty (1).
#' @param opt_penfun Published method: `"mean"` (the default) or `"sum"` of the negative slopes.
#' @param opt_earlystop Published method: `"no"` (the default) or `"yes"`.
#' @param verbose `TRUE` or `FALSE` for a progress bar. `NULL` shows one on long fits.
#' @param method `"auto"` is `"exact"`, unless the call sets an option that only `"published"` has.
#' @param direction Exact method: `"consistent"` (the default) seeks clusters of variables, and learns
#'   each one's direction, `"contrast"` lets them be contrasts as in PCA, and `"increasing"` makes every
#'   variable rise. Or a vector of `1`, `-1` and `0` (unconstrained), named by variable or with one
#'   value for each column; variables that it leaves out are learnt.
#' @param weights Sampling weights, one for each row. Only their proportions matter. A row of weight 0
#'   has no influence, and is still scored.
#' @param scale Whether to give every variable unit variance.
#' @param n_starts Exact method: starts for each component, of which the best is kept. By default 1.
#' @param control Further settings, from [fsdam_control()].
#' @param transformation How the markers are read.
#'   * `"auto"` decides each marker's scale, floor, ceiling, fences and codes from the data. This is the default.
#'   * `"log"`, a shifted log such as `"log(x + 5)"`, or `"ordinal"` fixes the scale, and decides the rest.
#'   * `"none"` takes every number as it comes, with no floor, ceiling, fence or code. This is the default if
#'     `scale = FALSE`, and in [nonlinear_pca()].
#'   * Scales by name, as in `c(age = "none", grade = "ordinal")`, fix those markers' scales and decide the rest. Here
#'     `"none"` only means no log.
#'   * A fit's [`plan`][fsdam_plan], edited or not, is used as it is.
#' @param lower,upper Detection limits: one for all variables, or a vector named by variable. A cell beyond a limit is
#'   censored there. So is a cell at the limit, unless the training rows have others beyond it.
#' @param adjust Names of columns of `dat` that are covariates and not markers, such as the plate: groups
#'   or numbers. Their effects are taken out on the working scale. Whole numbers with at most 12 values,
#'   and five rows to a value on average, are groups; give more plates than that as a factor.
#'   [fsdam_calibrate()] learns further plates.
#' @param preserve Names of columns whose effect must survive the adjustment, such as the arm. New rows
#'   need not have them. Test such a column with [fsdam_regress()], which allows for the plates.
#'
#' @return A list of class `fsdam`, for m components of n rows and p variables:
#' \describe{
#'   \item{`data`}{`dat`, as given.}
#'   \item{`mse`}{The mean squared error with 1, ..., m components, on the standardised working scale.}
#'   \item{`pen.loss`}{Each stage's final loss, with any penalties. For the exact method it equals `mse`.}
#'   \item{`code`}{The n by m scores; `NA` for a row with nothing observed.}
#'   \item{`prediction`}{A list of the m reconstructions, each n by p in the original units. Beyond a
#'     million values in all, each is computed when you take it out with `[[`.}
#'   \item{`history`}{The loss during training, a column for each component, padded with `NA`.}
#'   \item{`pca.mse`}{The errors of linear PCA.}
#'   \item{`explained`, `cumulative`, `sdev`}{Each component's own share of the variance, their running
#'     total, and the root of the variance that each explains.}
#'   \item{`correlations`}{Spearman correlations, p by m.}
#'   \item{`directions`}{For the exact method, m by p: `1` where a variable rises with a component,
#'     `-1` where it falls, `0` where it is unconstrained or constant.}
#'   \item{`transformations`}{Each variable's scale: `"none"`, `"log"`, `"log(x + 12)"` or `"ordinal"`.}
#'   \item{`plan`}{What was decided about each marker: see [fsdam_plan].}
#'   \item{`effects`}{With `adjust`, what each group, or one unit of a trend, adds to each marker on its scale.}
#'   \item{`method`, `description`, `rows`, `weights`}{What was fitted, and to what.}
#'   \item{`call`}{The call, so that [update()] can refit with other arguments.}
#'   \item{`model`}{The fitted networks, for the engine.}
#' }
#' @references Fong, Y. and Xu, J. (2021). Forward stepwise deep autoencoder-based monotone nonlinear
#'   dimensionality reduction methods. *Journal of Computational and Graphical Statistics* 30, 519-529.
#' @seealso [plot.fsdam()], [predict.fsdam()], [summary.fsdam()], [fsdam_regress()], [fsdam_cv()],
#'   [fsdam_bootstrap()]
#' @examplesIf fsdam_available()
#' markers <- fsdam_simulate(seed = 1)$data
#' fit <- fsdam(markers, n_components = 3)
#' fit
#' plot(fit, "decoder.func", k = 1)
#' predict(fit, markers[1:3, ])
#' @export
fsdam <- function(dat, opt_numCode = NULL, opt_seed = 1, opt_model = NULL, opt_gpu = 0, opt_k = NULL,
                  opt_nEpochs = NULL, opt_constr = NULL, opt_tuneParam = NULL, opt_penfun = NULL,
                  opt_ortho = NULL, opt_earlystop = NULL, verbose = NULL,
                  method = c("auto", "exact", "published"), direction = NULL, weights = NULL, scale = TRUE,
                  n_starts = NULL, control = fsdam_control(), transformation = NULL, lower = NULL, upper = NULL,
                  adjust = NULL, preserve = NULL, n_components = NULL) {
  call <- sys.call()
  if (!is.null(n_components) && !is.null(opt_numCode)) abort("Give `n_components` or `opt_numCode`, not both.", call)
  words <- if (is.null(n_components)) cran_words else cran_words[names(cran_words) != "n_components"]
  check_table(dat, "dat", call)
  observed <- observation_options(dat, transformation, lower, upper, adjust, preserve, call)
  if (!inherits(control, "fsdam_control")) refuse("control", "a result of `fsdam_control()`", control, call)
  choice <- function(value, name, meanings) {
    if (!is.null(value)) meanings[[one_of(value, names(meanings), name, call)]]
  }
  own <- list(
    published = list(
      architecture = choice(opt_model, "opt_model", c(n = "stepwise", o = "sequential")),
      epochs = opt_nEpochs,
      constraint = choice(opt_constr, "opt_constr", constraints),
      tau1 = opt_tuneParam,
      reduction = choice(opt_penfun, "opt_penfun", c(mean = "mean", sum = "sum")),
      tau2 = opt_ortho,
      early_stop = choice(opt_earlystop, "opt_earlystop", c(no = FALSE, yes = TRUE)),
      tau3 = control$tau3
    ),
    exact = c(
      list(direction = as_direction(direction, n_markers(dat, adjust, preserve), call)),
      scalars(list(n_init = n_starts), call), scalars(control[c("alpha", "max_iter", "tol")], call), observed
    )
  )
  own <- lapply(own, without_nulls)
  method <- choose_method(one_of(method, c("auto", "exact", "published"), "method", call), own, call)
  options <- list(
    n_components = if (is.null(n_components)) opt_numCode else n_components, random_state = seed_or_draw(opt_seed),
    hidden_units = opt_k, verbose = verbose,
    standardize = scale, device = if (!missing(opt_gpu)) as_device(opt_gpu, "opt_gpu", call)
  )
  options <- c(scalars(c(options, own$published), call, words), own$exact)
  if (identical(options$constraint, "observed")) options$reduction <- "sum"
  fit_model(c(exact = "FSDAM", published = "PublishedFSDAM")[[method]], options, dat, weights, call, words)
}

constraints <- c(
  newpenalization = "grid", penalization = "observed", deltapenalization = "differences", constrained = "clamp",
  none = "none"
)

cran_words <- list(
  X = "dat", n_components = "opt_numCode", random_state = "opt_seed", architecture = "opt_model",
  device = "opt_gpu", hidden_units = "opt_k", epochs = "opt_nEpochs", constraint = "opt_constr",
  tau1 = "opt_tuneParam", reduction = "opt_penfun", tau2 = "opt_ortho", early_stop = "opt_earlystop"
)

# `own` holds the options that the call set and that only one method has.
choose_method <- function(method, own, call) {
  if (method == "auto") method <- if (length(own$published)) "published" else "exact"
  other <- setdiff(names(own), method)
  if (length(stray <- names(own[[other]]))) {
    words <- c(cran_words, r_words)
    stray <- ifelse(stray %in% names(words), words[stray], stray)
    abort(sprintf("Only the %s method takes %s, and this call uses the %s one.", other, ticked(stray), method), call)
  }
  method
}

as_device <- function(gpu, name, call) {
  if (is.null(gpu)) {
    return(NULL)
  }
  if (!is.numeric(gpu) || length(gpu) != 1 || !is.finite(gpu) || gpu != round(gpu)) {
    refuse(name, "a GPU's number, counting from 0, or -1 for the CPU", gpu, call)
  }
  if (gpu < 0) "cpu" else sprintf("cuda:%.0f", gpu)
}

as_direction <- function(direction, p, call) {
  if (is.null(direction)) {
    return(NULL)
  }
  if (is.character(direction)) {
    return(one_of(direction, c("consistent", "contrast", "increasing"), "direction", call))
  }
  by_variable(direction, "direction", is.numeric, "1, -1 or 0", p, call)
}
