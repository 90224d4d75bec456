#' Monotone factor analysis
#'
#' What [factanal()] is to [prcomp()], this is to [fsdam()]. For each marker, an increasing link of its values is an
#' increasing curve of one weighted sum of the factors, plus normal noise. So every marker is monotone in every factor,
#' the factors can be rotated, and every score has a standard error: `predict(fit, type = "se")`. Loadings and shares
#' of variance are on the links' scales.
#'
#' Scores are posterior means. The factors come in order of the variance that they explain, each turned so that
#' its positive loadings outweigh its negative ones. As in any factor analysis, what only one marker measures
#' counts as noise.
#'
#' @inheritParams fsdam
#' @param n_components The number of factors. `NULL` starts from the number of Horn's parallel analysis, and drops or
#'   adds factors while that lowers the BIC. No factor may rest on a single marker, and an added one must be major.
#' @param rotation `"varimax"` for uncorrelated factors, `"oblimin"` for correlated ones, or `"none"`.
#' @param flexibility Multiplies the prior's standard deviation of the log slopes: one number, or `c(curves, links)`.
#'   0 is linear factor analysis, and `c(0, 1)` a Gaussian copula factor model.
#' @param max_iter,tol The fit ends when an iteration adds less than `tol` a cell to the bound on the
#'   log-likelihood, on average over four. By default 1000 and 0.0001.
#' @param gpu As `opt_gpu` in [fsdam()].
#' @return A list of classes `monotone_factors` and `fsdam`, with the fields and methods of [fsdam()], and:
#' \describe{
#'   \item{`loadings`}{The pattern, for [loadings()]: each marker's direction among the factors, as long as the root
#'     of its communality. With straight curves these are the usual loadings.}
#'   \item{`uniquenesses`}{The noise's share of each marker's variance.}
#'   \item{`factor_correlations`}{The identity, unless the rotation is oblimin.}
#' }
#' @examplesIf fsdam_available()
#' fit <- monotone_factors(mtcars[1:7], 2, rotation = "oblimin")
#' loadings(fit)
#' fit$factor_correlations
#' @export
monotone_factors <- function(dat, n_components = NULL, rotation = c("varimax", "oblimin", "none"), weights = NULL,
                             transformation = NULL, lower = NULL, upper = NULL, adjust = NULL, preserve = NULL,
                             flexibility = 1, max_iter = NULL, tol = NULL, gpu = NULL, verbose = NULL) {
  call <- sys.call()
  check_table(dat, "dat", call)
  observed <- observation_options(dat, transformation, lower, upper, adjust, preserve, call)
  options <- list(
    n_components = n_components, rotation = one_of(rotation, eval(formals()$rotation), "rotation", call),
    max_iter = max_iter, tol = tol, device = as_device(gpu, "gpu", call), verbose = verbose
  )
  options <- c(scalars(options, call), list(flexibility = several(flexibility)), observed)
  fit_model("MonotoneFactors", options, dat, weights, call, c(X = "dat", gpu_words))
}

# The fields that only a joint model has, from the engine's `structure`.
factor_fields <- function(found, variables, components) {
  correlations <- labelled(found$factor_correlations, components, components)
  # Told of a covariance, print() gives no shares of variance, which correlated factors do not have.
  oblique <- if (any(abs(correlations - diag(length(components))) > 1e-8)) correlations
  list(
    loadings = structure(labelled(found$loadings, variables, components), class = "loadings", covariance = oblique),
    uniquenesses = stats::setNames(as.vector(found$uniquenesses), variables),
    factor_correlations = correlations
  )
}

#' @rdname monotone_factors
#' @param x A result of `monotone_factors()`.
#' @param digits Decimal places to print.
#' @param ... Ignored.
#' @export
print.monotone_factors <- function(x, digits = 3, ...) {
  NextMethod()
  if (nrow(x$loadings) <= 25 && ncol(x$loadings) <= 8) {
    cat("\nLoadings:\n")
    print_table(data.frame(unclass(x$loadings), uniqueness = x$uniquenesses), digits)
  } else {
    cat("loadings() gives the full table.\n")
  }
  if (!is.null(attr(x$loadings, "covariance")) && ncol(x$loadings) <= 8) {
    cat("\nFactor correlations:\n")
    print_table(as.data.frame(x$factor_correlations), digits)
  }
  invisible(x)
}
