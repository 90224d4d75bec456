#' Summarise a fit
#'
#' @param object,x A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param bootstrap A result of [fsdam_bootstrap()] for this fit, to add intervals and support.
#' @param digits Decimal places to print.
#' @param ... Must be empty for `summary()`; ignored by `print()`.
#' @return `summary()` gives a list of data frames:
#' \describe{
#'   \item{`components`}{The `mse`, the variance `explained` by each, its `cumulative` total and PCA's.
#'     The published method adds `falling_slopes`, the share of slopes that break monotonicity.}
#'   \item{`variables`}{Each variable's `cluster` (the component that it follows most), its Spearman
#'     `correlation` with that, the share of its variance `explained`, its `transformation`, its number of
#'     `missing` cells, its shares `at_floor` and `at_ceiling`, and the `wild` cells that were set aside.
#'     A bootstrap adds the cluster's `support`.}
#'   \item{`correlations`}{Spearman correlations, variables by components.}
#'   \item{`loadings`, `factor_correlations`}{Of [monotone_factors()] only, whose `variables` have a `uniqueness`.}
#' }
#' @examplesIf fsdamr:::engine_at_hand()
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
  writeLines(c(x$description, ""))
  table <- rbind(`Mean squared error` = x$mse, `Variance explained` = x$explained, Cumulative = x$cumulative)
  colnames(table) <- colnames(x$correlations)
  print_table(as.data.frame(table), digits)
  invisible(x)
}

# A result that prints the heading and tables that the engine laid out.
new_tables <- function(reply, class) {
  structure(reply[names(reply) != "display"], display = reply$display, class = c(class, "fsdam_tables"))
}

#' @export
print.fsdam_tables <- function(x, digits = 3, ...) {
  display <- attr(x, "display")
  writeLines(display$heading)
  for (title in names(display$tables)) {
    cat("\n", title, ":\n", sep = "")
    print_table(display$tables[[title]], digits)
  }
  invisible(x)
}

print_table <- function(table, digits, most = c(60, 12), ...) {
  shown <- utils::head(table, most)
  decimal <- vapply(shown, is.double, NA)
  shown[decimal] <- lapply(shown[decimal], function(column) format(round(column, digits), nsmall = digits))
  print(shown, ...)
  left <- dim(table) - dim(shown)
  if (any(left > 0)) cat("... and", paste(paste(left, c("more rows", "more columns"))[left > 0], collapse = ", "), "\n")
}
