#' Summarise a fit
#'
#' Both print a page at most: what the components explain, each with its leading variables, and then the scales,
#' limits and far cells. A fit with no number of components has every possible one, and is summarised on those
#' before the first that explains under 3% of the variance, or under 0.7 of one variable's.
#'
#' @param object,x A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param bootstrap A result of [fsdam_bootstrap()] for this fit, to add intervals and support.
#' @param digits Decimal places to print.
#' @param ... Must be empty for `summary()`; ignored by `print()`.
#' @return `summary()` gives a list, whose data frames hold every component and every variable:
#' \describe{
#'   \item{`components`}{The `mse`, the variance `explained` by each, its `cumulative` total and PCA's.
#'     The published method adds `falling_slopes`, the share of slopes that break monotonicity. The default
#'     search adds `tie`, roughly the chance that the next-best axis would explain more in another sample; the
#'     printout names the components where it passes 0.16.}
#'   \item{`variables`}{Each variable's `cluster` (the component that it follows most), its Spearman
#'     `correlation` with that, the share of its variance `explained`, its `transformation`, its number of
#'     `missing` cells, its shares `at_floor` and `at_ceiling`, and its `wild` cells: codes and far values.
#'     A bootstrap adds the cluster's `support`.}
#'   \item{`n_leading`}{The number of components that `variables` is about.}
#'   \item{`leaders`}{The variables that are printed: all of a panel of 20 or fewer, or else each component's
#'     strongest.}
#'   \item{`correlations`}{Spearman correlations, variables by components.}
#'   \item{`covariates`, `covariate_shares`}{With `adjust`: each covariate's `share` of the variance on average,
#'     and its `largest` share and in which `variable`; and all the shares, variables by covariates.}
#'   \item{`loadings`, `factor_correlations`}{Of [monotone_factors()] only, whose `variables` have a `uniqueness`.}
#' }
#' @examplesIf fsdam_available()
#' summary(fsdam(fsdam_simulate(seed = 1)$data, 3))
#' @export
summary.fsdam <- function(object, bootstrap = NULL, ...) {
  call <- sys.call()
  no_dots(call, ...)
  check_fit(object, call, "object")
  reply <- ask("summary", list(model = object$model, bootstrap = as_bootstrap(bootstrap, call)), call)
  new_tables(reply, "summary.fsdam")
}

#' @rdname summary.fsdam
#' @export
print.fsdam <- function(x, digits = 3, ...) {
  overview <- x$overview # carried by the fit, so that printing starts no Python
  shown <- seq_along(overview$leaders)
  leaders <- format(c(sprintf("leading variables (%s)", overview$measure), overview$leaders))
  table <- data.frame(x$explained[shown], x$cumulative[shown], leaders[-1], row.names = colnames(x$correlations)[shown])
  writeLines(c(strwrap(overview$answer, 81, exdent = 2), ""))
  print_table(stats::setNames(table, c("explained", "cumulative", leaders[1])), digits)
  writeLines(c("", strwrap(overview$details, 81, exdent = 2)))
  invisible(x)
}
