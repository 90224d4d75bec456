# Starting the Python engine. This is the only file that calls reticulate.

engine <- new.env(parent = emptyenv())

python_packages <- c(
  "joblib>=1.4.2", "narwhals>=2.0", "numpy>=2.3.2", "pandas>=2.3.3", "psutil>=5.9.4", "scipy>=1.16.1", "torch>=2.9",
  "tqdm>=4.66"
)

.onLoad <- function(libname, pkgname) {
  require_python(python_packages)
}

# Once its Python runs, reticulate drops a whole request that names any package which it holds already.
require_python <- function(packages) {
  if (reticulate::py_available(initialize = FALSE)) {
    bare <- function(requirements) sub("[^[:alnum:]._-].*", "", requirements)
    packages <- packages[!bare(packages) %in% bare(reticulate::py_require()$packages)]
  }
  if (length(packages)) reticulate::py_require(packages, python_version = ">=3.14")
}

#' Whether the engine can be used without an unattended download
#'
#' The first fit downloads Python and PyTorch, unless `RETICULATE_PYTHON` names a Python that has them. Examples, tests
#' and vignettes ask this function first, so that a check on CRAN downloads nothing.
#'
#' @return `TRUE` in an interactive R, if `NOT_CRAN` is `"true"`, or if `RETICULATE_PYTHON` has PyTorch.
#' @examples
#' fsdam_available()
#' @export
fsdam_available <- function() {
  interactive() || identical(Sys.getenv("NOT_CRAN"), "true") ||
    (file.exists(Sys.getenv("RETICULATE_PYTHON")) && reticulate::py_module_available("torch"))
}

bridge <- function(call) {
  if (is.null(engine$bridge)) {
    advised <- function(value) {
      tryCatch(value, error = function(error) abort(setup_advice(error), call, "fsdam_setup_error"))
    }
    if (Sys.info()[["sysname"]] == "Darwin") require_one_openmp(advised(loaded_libraries()), call)
    engine$bridge <- advised(import_bridge())
  }
  engine$bridge
}

# On macOS, a second copy of OpenMP ends R with "OMP: Error #15". PyTorch brings its own, which works if it comes first.
require_one_openmp <- function(libraries, call) {
  openmp <- normalizePath(grep("/libomp[^/]*[.]dylib$", libraries, value = TRUE), mustWork = FALSE)
  if (any(startsWith(openmp, normalizePath(R.home()))) && !any(grepl("/libtorch_cpu", libraries))) {
    abort(paste(
      "R's OpenMP is already loaded, by a package such as data.table, and on macOS starting PyTorch after it would",
      "end this R session. Restart R, and run `fsdamr::fsdam_config()` before you load any other package."
    ), call, "fsdam_setup_error")
  }
}

# The paths of the libraries in this process, as macOS's loader lists them.
loaded_libraries <- function() {
  ctypes <- reticulate::import("ctypes", convert = FALSE)
  image_name <- reticulate::py_get_attr(process <- ctypes$CDLL(NULL), "_dyld_get_image_name")
  image_name$restype <- ctypes$c_char_p
  count <- reticulate::py_to_r(reticulate::py_get_attr(process, "_dyld_image_count")())
  vapply(seq_len(count) - 1L, function(i) reticulate::py_to_r(image_name(i)$decode()), "")
}

# Python's garbage collector would take a sixth of the time to import PyTorch, and find next to nothing.
import_bridge <- function() {
  collector <- reticulate::import("gc")
  if (collector$isenabled()) {
    collector$disable()
    on.exit({
      collector$freeze() # and back: that counts the new objects as old, which are seldom searched
      collector$unfreeze()
      collector$enable()
    })
  }
  reticulate::import_from_path("fsdam.bridge", system.file("python", package = "fsdamr"))
}

setup_advice <- function(error) {
  cause <- strsplit(conditionMessage(error), "\n", fixed = TRUE)[[1]][1]
  python <- if (reticulate::py_available(initialize = FALSE)) reticulate::py_config()
  install <- paste("-m pip install", paste0("\"", python_packages, "\"", collapse = " "))
  managed <- paste(
    "restart R and run Sys.setenv(RETICULATE_PYTHON = \"managed\") first,",
    "and reticulate will download a Python and PyTorch of its own."
  )
  own <- paste("set RETICULATE_PYTHON to a Python 3.14 or later in which you have run\n  python", install)
  chosen <- paste(c(paste("reticulate chose", python$python), python$forced), collapse = ", because of ")
  remedy <- if (is.null(python) && !Sys.getenv("RETICULATE_PYTHON") %in% c("", "managed")) {
    paste("Either", managed, "Or", own)
  } else if (is.null(python) || isTRUE(python$ephemeral)) {
    paste0(
      "reticulate could not set up PyTorch. That needs an internet connection, 6 GB of disk on Linux, and a platform ",
      "for which PyTorch 2.9 is built, which Intel Macs are not. Restart R to try again, or ", own
    )
  } else if (python$version < "3.14") {
    paste0(chosen, ". It is Python ", python$version, ", which is too old. Either ", managed, " Or ", own)
  } else {
    paste0(chosen, ". Either run\n  ", shQuote(python$python), " ", install, "\nand restart R. Or ", managed)
  }
  paste0("fsdamr could not start its Python engine: ", cause, "\n", remedy)
}
