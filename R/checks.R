# Checks that only R can make. The engine checks every value that it is given.

abort <- function(message, call, class = "fsdam_input_error") {
  stop(errorCondition(message, class = c(class, "fsdam_error"), call = call))
}

refuse <- function(name, allowed, value, call) {
  shown <- if (is.atomic(value) && length(value) <= 5) deparse1(value) else paste("a", class(value)[1])
  abort(sprintf("`%s` must be %s, not %s.", name, allowed, shown), call)
}

ticked <- function(names) {
  paste0("`", names, "`", collapse = ", ")
}

quoted <- function(values) {
  paste0("\"", values, "\"", collapse = ", ")
}

# One of `choices`; the whole vector means its first.
one_of <- function(value, choices, name, call, abbreviated = FALSE) {
  if (is.character(value) && (length(value) == 1 || setequal(value, choices))) {
    place <- if (abbreviated) pmatch(value[1], choices) else match(value[1], choices)
    if (!is.na(place)) {
      return(choices[place])
    }
  }
  refuse(name, paste("one of", quoted(choices)), value, call)
}

# Single values for the engine to check. A logical or integer NA would reach it as a number.
scalars <- function(values, call, words = list()) {
  values <- without_nulls(values)
  words <- utils::modifyList(r_words, words)
  for (name in names(values)) {
    value <- values[[name]]
    if (!is.atomic(value) || length(value) != 1 || is.factor(value)) {
      refuse(if (name %in% names(words)) words[[name]] else name, "a single value", value, call)
    }
    values[[name]] <- if (is.na(value)) NaN else as.vector(value)
  }
  values
}

# Any number of single values, as a list, which reticulate never collapses to a scalar.
several <- function(values) {
  if (!is.null(values)) lapply(unname(as.vector(values)), function(value) if (is.na(value)) NaN else value)
}

no_dots <- function(call, ...) {
  if (...length() > 0) {
    given <- ...names()
    given <- if (is.null(given)) "" else given
    abort(paste0("Unknown argument: ", ticked(ifelse(is.na(given) | given == "", "(unnamed)", given)), "."), call)
  }
}

seed_or_draw <- function(seed) {
  if (is.null(seed)) sample.int(.Machine$integer.max, 1) else seed
}

check_fit <- function(fit, call, name = "fit") {
  if (inherits(fit, "fsdam_regression")) {
    abort(paste0(
      "`", name, "` is a regression. Give its `model` with the data, or fill its own gaps with ",
      "`predict(result, type = \"imputed\")`."
    ), call)
  }
  if (!inherits(fit, "fsdam") || is.null(fit[["model"]])) {
    makers <- "`fsdam()`, `monotone_factors()`, `nonlinear_pca()` or `fsdam_load()`"
    refuse(name, paste("a result of this package's", makers), fit, call)
  }
}

# The rows to use: those given, or else the fit's own.
rows_of <- function(fit, given, name, call) {
  rows <- if (is.null(given)) fit[["data"]] else given
  if (is.null(rows)) {
    abort(sprintf("A loaded model holds no rows. Give them as `%s`.", name), call)
  }
  rows
}
