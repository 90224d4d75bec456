#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' Tidy a fit
#'
#' These follow broom's methods for [prcomp()], so code written for those carries over.
#'
#' @param x A result of [fsdam()], [nonlinear_pca()] or [fsdam_load()].
#' @param matrix What to tidy. `"u"`, `"samples"`, `"scores"` or `"x"`: the scores, as `row`, `PC` and
#'   `value`. `"v"`, `"rotation"`, `"loadings"` or `"variables"`: the Spearman correlations, which stand
#'   in for loadings, as `column`, `PC` and `value`. `"d"`, `"eigenvalues"` or `"pcs"`: `PC`, `std.dev`,
#'   `percent` and `cumulative`.
#' @param data The training rows with any further columns, to which their scores are added.
#' @param newdata Other rows to score.
#' @param ... Must be empty.
#' @return A tibble. `glance()` has one row; `augment()` adds `.rownames` and `.fittedPC1`, ....
#' @examples
#' fit <- fsdam(iris[1:4], 2)
#' tidy(fit, "pcs")
#' glance(fit)
#' augment(fit, iris)
#' @export
tidy.fsdam <- function(x, matrix = "u", ...) {
  call <- sys.call()
  no_dots(call, ...)
  parts <- c(
    u = "row", samples = "row", scores = "row", x = "row", v = "column", rotation = "column", loadings = "column",
    variables = "column", d = "PC", eigenvalues = "PC", pcs = "PC"
  )
  part <- parts[[one_of(matrix, names(parts), "matrix", call)]]
  components <- as.double(seq_along(x$mse))
  if (part == "PC") {
    return(tibble::tibble(PC = components, std.dev = x$sdev, percent = x$explained, cumulative = x$cumulative))
  }
  values <- if (part == "row") scores_of(x, call) else x$correlations
  labels <- if (is.null(rownames(values))) seq_len(nrow(values)) else rownames(values)
  long <- list(rep(labels, each = ncol(values)), rep(components, nrow(values)), as.vector(t(values)))
  tibble::as_tibble(stats::setNames(long, c(part, "PC", "value")))
}

#' @rdname tidy.fsdam
#' @export
glance.fsdam <- function(x, ...) {
  no_dots(sys.call(), ...)
  m <- length(x$mse)
  tibble::tibble(
    method = x$method, n.components = m, mse = x$mse[m], pca.mse = x$pca.mse[m], explained = x$cumulative[m],
    n.variables = nrow(x$correlations), nobs = x$rows$used
  )
}

#' @rdname tidy.fsdam
#' @export
augment.fsdam <- function(x, data = NULL, newdata = NULL, ...) {
  call <- sys.call()
  no_dots(call, ...)
  rows <- if (is.null(newdata)) rows_of(x, data, "newdata", call) else newdata
  # Rows that bring their own variables are scored from them, so that their order cannot mislead.
  own <- !is.null(newdata) || (!is.null(data) && x$model$named && all(x$model$variables %in% colnames(data)))
  scores <- if (own) predicted(x, rows, "code", NULL, call) else scores_of(x, call)
  if (NROW(rows) != nrow(scores)) {
    abort(sprintf("`data` must have the fit's %d rows. Give other rows as `newdata`.", nrow(scores)), call)
  }
  table <- as.data.frame(rows)
  added <- stats::setNames(as.data.frame(unname(scores)), paste0(".fittedPC", seq_len(ncol(scores))))
  kept <- as.list(table)[!names(table) %in% c(".rownames", names(added))]
  tibble::as_tibble(c(list(.rownames = rownames(table)), kept, added), .name_repair = "minimal")
}

scores_of <- function(fit, call) {
  if (is.null(fit[["code"]])) abort("A loaded model holds no rows. Score some with `augment(newdata = )`.", call)
  fit$code
}
