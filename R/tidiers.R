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
#' @param x A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or [fsdam_load()].
#' @param matrix What to tidy. `"u"`, `"samples"`, `"scores"` or `"x"`: the scores, as `row`, `PC` and
#'   `value`. `"v"`, `"rotation"`, `"loadings"` or `"variables"`: the loadings of a factor analysis, or
#'   else the Spearman correlations, which stand in for them, as
#'   `column`, `PC` and `value`. `"d"`, `"eigenvalues"` or `"pcs"`: `PC`, `std.dev`,
#'   `percent` and `cumulative`.
#' @param data A table of the training rows in their order, to which the fit's scores are added. Its markers
#'   serve only to check that order, so they may be on another increasing scale, such as before taking logs.
#'   If it or the fit's data has no column names, it must hold all the markers.
#' @param newdata Other rows to score.
#' @param ... Must be empty.
#' @return A tibble. `glance()` has one row; `augment()` adds `.rownames`, `.fittedPC1`, ..., and the
#'   `.distance` and `.outlying` of [fsdam_diagnose()].
#' @examplesIf fsdam_available()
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
  values <- if (part == "row") scores_of(x, call) else loadings_of(x)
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
  scores <- if (is.null(newdata)) scores_of(x, call) else predicted(x, newdata, "code", NULL, call)
  if (is.null(newdata) && !in_training_order(x, rows)) {
    message <- "`data` must have the fit's %d rows, in their order. Give any others as `newdata`."
    abort(sprintf(message, nrow(scores)), call)
  }
  table <- as.data.frame(rows)
  added <- stats::setNames(as.data.frame(unname(scores)), paste0(".fittedPC", seq_len(ncol(scores))))
  diagnosis <- diagnosed(x, newdata, call)
  added[c(".distance", ".outlying")] <- diagnosis[c("distance", "outlying")]
  kept <- as.list(table)[!names(table) %in% c(".rownames", names(added))]
  labels <- if (is.null(rownames(rows))) rownames(table) else rownames(rows)
  tibble::as_tibble(c(list(.rownames = labels), kept, added), .name_repair = "minimal")
}

loadings_of <- function(fit) {
  if (inherits(fit, "monotone_factors")) unclass(fit$loadings) else fit$correlations
}

scores_of <- function(fit, call) {
  if (is.null(fit[["code"]])) abort("A loaded model holds no rows. Score some with `augment(newdata = )`.", call)
  fit$code
}
