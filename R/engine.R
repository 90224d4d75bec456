# The only file that calls reticulate.

engine <- new.env(parent = emptyenv())

python_packages <- c(
  "joblib>=1.4.2", "numpy>=1.26", "pandas>=2.1", "psutil>=5.9.4", "scipy>=1.11.3", "torch>=2.4", "tqdm>=4.66"
)

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(python_packages, python_version = ">=3.11")
}

require_dask <- function() {
  reticulate::py_require("distributed")
}

bridge <- function(call) {
  if (is.null(engine$bridge)) {
    engine$bridge <- tryCatch(
      reticulate::import_from_path("fsdam.bridge", system.file("python", package = "fsdamr")),
      error = function(error) abort(setup_advice(error), call, "fsdam_setup_error")
    )
  }
  engine$bridge
}

setup_advice <- function(error) {
  cause <- strsplit(conditionMessage(error), "\n", fixed = TRUE)[[1]][1]
  paste0(
    "fsdamr could not start its Python engine: ", cause, "\n",
    "Either restart R with RETICULATE_PYTHON unset and an internet connection, and reticulate will set up ",
    "Python by itself; or set it to a Python 3.11 or later in which you have run\n  pip install ",
    paste0("\"", python_packages, "\"", collapse = " ")
  )
}

# How R spells the engine's names in messages. A function overrides those that it spells otherwise.
r_words <- list(
  X = "data", model = "fit", sample_weight = "weights", random_state = "seed", standardize = "scale",
  n_init = "n_starts", component = "k", components = "k", None = "NULL", `NaN` = "NA", True = "TRUE",
  False = "FALSE", FSDAM = "fsdam(method = \"exact\")", `device="cpu"` = "opt_gpu = -1",
  `constraint="grid"` = "opt_constr = \"newpenalization\""
)

# Run one of the bridge's verbs, and raise its warnings and errors as the user's `call`.
ask <- function(verb, arguments = list(), call = NULL, words = list()) {
  run <- bridge(call)$call
  reply <- run(verb, without_nulls(arguments), utils::modifyList(r_words, words))
  for (message in reply$warnings) {
    warning(warningCondition(message, class = "fsdam_warning", call = call))
  }
  if (!is.null(reply$error)) {
    abort(reply$error$message, call, paste0("fsdam_", reply$error$kinds, "_error"))
  }
  from_engine(reply$value)
}

without_nulls <- function(values) {
  values[!vapply(values, is.null, NA)]
}

from_engine <- function(value) {
  if (is.list(value)) {
    if ("frame_columns" %in% names(value)) {
      return(frame_from_engine(value))
    }
    plain <- if (is.null(names(value))) seq_along(value) else names(value) != "state"
    value[plain] <- lapply(value[plain], from_engine)
    return(value)
  }
  if (length(dim(value)) == 1) dim(value) <- NULL
  if (is.double(value) && anyNA(value)) value[is.nan(value)] <- NA
  value
}

frame_from_engine <- function(value) {
  columns <- lapply(value$frame_columns, function(column) {
    if (is.list(column)) replace(as.character(column$text), column$absent, NA) else from_engine(column)
  })
  frame <- list2DF(columns)
  if (!is.null(value$frame_rows)) rownames(frame) <- value$frame_rows
  frame
}
