# Options that can differ between variables.

# The options of the observation model, which every method but the published one takes.
observation_options <- function(data, transformation, lower, upper, adjust, preserve, call) {
  columns <- function(value, name) {
    if (!is.null(value) && (!is.character(value) || anyNA(value))) refuse(name, "names of columns", value, call)
    if (length(value)) as.list(enc2utf8(unname(value)))
  }
  for_all_or_each <- function(value, name, is_kind, kinds) {
    if (is.null(value) || (length(value) == 1 && is.null(names(value)))) {
      return(scalars(stats::setNames(list(value), name), call)[[name]])
    }
    by_variable(value, name, is_kind, kinds, n_markers(data, adjust, preserve), call)
  }
  limits <- function(value, name) {
    by_marker <- is.null(dim(value)) &&
      (length(value) == n_markers(data, adjust, preserve) || any(names(value) %in% colnames(data)))
    if (NROW(value) == nrow(data) && !by_marker) refuse_limits_by_row(name, call)
    for_all_or_each(value, name, is.numeric, "numbers")
  }
  without_nulls(list(
    transformation = if (is.data.frame(transformation)) {
      as_plan(transformation)
    } else {
      for_all_or_each(transformation, "transformation", is.character, "text")
    },
    lower = limits(lower, "lower"), upper = limits(upper, "upper"),
    adjust = columns(adjust, "adjust"), preserve = columns(preserve, "preserve")
  ))
}

refuse_limits_by_row <- function(name, call) {
  sign <- if (name == "lower") "<" else ">"
  abort(paste0(
    "`", name, "` takes one limit for each marker. Where limits differ between rows, write them into the cells:\n",
    "  dat$x <- ifelse(dat$x ", sign, " limit, paste0(\"", sign, "\", limit), dat$x)"
  ), call)
}

n_markers <- function(data, adjust, preserve) {
  NCOL(data) - sum(colnames(data) %in% c(adjust, preserve))
}

# A vector that is named by variable, or has a value for each of the `p` markers, as the engine takes it.
by_variable <- function(given, name, is_kind, kinds, p, call) {
  values <- unlist(given)
  if (!is_kind(values) || (is.null(names(values)) && length(values) != p)) {
    refuse(name, paste(kinds, "for variables by name, or for every marker in order"), given, call)
  }
  if (twice <- anyDuplicated(names(values))) {
    abort(sprintf("`%s` names \"%s\" more than once.", name, names(values)[twice]), call)
  }
  variables <- if (is.null(names(values))) seq_along(values) else enc2utf8(names(values))
  list(variables = several(variables), values = several(values))
}
