# Calls to the engine, and its replies as R's values and conditions.

# How R spells the engine's names in messages. A function overrides those that it spells otherwise.
r_words <- list(
  X = "data", model = "fit", sample_weight = "weights", random_state = "seed", standardize = "scale",
  n_init = "n_starts", component = "k", components = "k", None = "NULL", `NaN` = "NA", True = "TRUE",
  False = "FALSE", FSDAM = "fsdam(method = \"exact\")", `device="cpu"` = "opt_gpu = -1",
  `constraint="grid"` = "opt_constr = \"newpenalization\"", calibrate = "fsdam_calibrate()",
  diagnose = "fsdam_diagnose()", regress = "fsdam_regress()", MonotoneFactors = "monotone_factors()",
  summary = "summary()", plan_ = "fit$plan", `include_groups=True` = "include_groups = TRUE"
)

gpu_words <- list(device = "gpu", `device="cpu"` = "gpu = -1")

# Run one of the bridge's verbs, and raise its warnings and errors as the user's `call`.
ask <- function(verb, arguments = list(), call = NULL, words = list()) {
  run <- bridge(call)$call
  reply <- run(verb, without_nulls(arguments), utils::modifyList(r_words, words))
  for (notice in reply$notices) message(notice)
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
