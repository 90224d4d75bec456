#' Save a model without its data
#'
#' The file holds plain arrays and no training rows, in a versioned format that Python's `fsdam.load()`
#' reads too and that every later release will open. It is written whole or not at all, and loading
#' runs no code from it.
#'
#' @param fit A result of [fsdam()], [monotone_factors()], [nonlinear_pca()] or `fsdam_load()`.
#' @param file A path.
#' @param include_groups A fit that is adjusted for groups of a few rows, such as participants, holds each group's
#'   means. It is saved only if this is `TRUE`.
#' @param gpu Where the loaded model computes: a GPU's number, or -1 for the CPU. By default a GPU is used
#'   only where there is one and the work is large.
#' @return `fsdam_save()` gives `file`, invisibly. `fsdam_load()` gives a fit whose `data`, `code` and
#'   `prediction` are `NULL`.
#' @examplesIf fsdam_available()
#' markers <- fsdam_simulate(seed = 1)$data
#' file <- fsdam_save(fsdam(markers, 3), tempfile(fileext = ".fsdam"))
#' predict(fsdam_load(file), markers[1:3, ])
#' unlink(file)
#' @export
fsdam_save <- function(fit, file, include_groups = FALSE) {
  call <- sys.call()
  check_fit(fit, call)
  arguments <- list(model = fit$model, path = as_path(file, call))
  ask("save", c(arguments, scalars(list(include_groups = include_groups), call)), call)
  invisible(file)
}

#' @rdname fsdam_save
#' @export
fsdam_load <- function(file, gpu = NULL) {
  call <- sys.call()
  path <- as_path(file, call)
  if (!file.exists(path)) refuse("file", "a file that exists", file, call)
  new_fsdam(ask("load", list(path = path), call), device = as_device(gpu, "gpu", call))
}

as_path <- function(file, call) {
  if (!is.character(file) || length(file) != 1 || is.na(file)) refuse("file", "one path", file, call)
  enc2utf8(path.expand(as.vector(file)))
}
