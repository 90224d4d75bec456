#' Which Python, PyTorch and GPUs are in use
#'
#' On first use reticulate downloads a Python and PyTorch of its own, unless the environment variable
#' `RETICULATE_PYTHON` names one. This starts the engine and reports what it found.
#'
#' On macOS, PyTorch must start before any package that uses R's OpenMP, such as data.table or recipes. Otherwise fsdamr
#' stops with an error, because the two copies of OpenMP would end the R session. Make `fsdamr::fsdam_config()` the
#' first line of your script.
#'
#' @return A list of class `fsdam_config`: the engine's `version` and folder (`engine`), the `python`
#'   program and `python_version`, the versions of `torch` and `numpy`, the CPU `threads` and the `gpus`.
#' @examplesIf fsdam_available()
#' fsdam_config()
#' @export
fsdam_config <- function() {
  config <- ask("config", call = sys.call())
  config$gpus <- as.character(config$gpus)
  structure(config, class = "fsdam_config")
}

#' @export
print.fsdam_config <- function(x, ...) {
  values <- vapply(x, function(value) if (length(value)) toString(value) else "none", "")
  writeLines(paste(format(paste0(names(x), ":")), values))
  invisible(x)
}
