# R's formulas, as the matrices that the engine takes.

# How a formula makes its columns, so that new rows get the same types, levels, contrasts and knots.
learn_formula <- function(formula, name, data, call) {
  unsupported <- c("|", "||", ".", "offset")
  if (!inherits(formula, "formula") || length(formula) != 2 || any(unsupported %in% all.names(formula))) {
    abort(paste(
      sprintf("`%s` must be a formula with only a right-hand side, and no `|`, `.` or offset.", name),
      "The factors are the response. For lme4's `y ~ arm * day + (day | id)`, write",
      "`~ arm * day, subject = \"id\", random = ~day`."
    ), call)
  }
  variables <- Filter(function(variable) !is_setting(variable, formula, data), all.vars(formula))
  recipe <- list(name = name, variables = variables)
  found <- checked_columns(variables, data, NULL, "data", call)
  recipe$levels <- lapply(found, function(column) as.list(column$labels))
  recipe$types <- lapply(.subset(data, variables), `[`, 0)
  columns <- typed_columns(found, recipe, data)
  frame <- evaluated(stats::model.frame(formula, columns, na.action = stats::na.pass), recipe, call)
  recipe$terms <- attr(frame, "terms")
  recipe$xlevels <- stats::.getXlevels(recipe$terms, frame)
  recipe$contrasts <- attr(evaluated(stats::model.matrix(recipe$terms, frame), recipe, call), "contrasts")
  recipe
}

# A name that is no column may be a setting, such as a spline's knots or a kind of contrast.
is_setting <- function(name, formula, data) {
  value <- if (!name %in% names(data)) get0(name, environment(formula))
  if (is.function(value)) startsWith(name, "contr.") else !is.null(value) && NROW(value) != nrow(data)
}

# The engine refuses gaps and unseen levels, and gives each level one spelling.
checked_columns <- function(variables, data, known, name, call) {
  if (!length(variables)) {
    return(list())
  }
  table <- as_table(without_dates(data, variables), name, call, variables)
  arguments <- list(step = "columns", X = table, names = as.list(variables), known = known)
  ask("regression", arguments, call, list(X = name))[variables]
}

without_dates <- function(data, variables) {
  for (name in intersect(variables, names(data))) {
    if (is_dated(data[[name]])) data[[name]] <- as.double(data[[name]])
  }
  data
}

# Each variable has the type that it had in the regression's own data, so the formula means what it would to lm().
typed_columns <- function(found, recipe, data) {
  column <- function(found, type, given) {
    if (is.null(found$labels)) {
      return(if (is_dated(type)) given else found$values)
    }
    text <- found$labels[found$values + 1]
    if (!is.factor(type)) {
      return(if (is.logical(type)) as.logical(text) else text)
    }
    read <- factor(text, found$labels, ordered = is.ordered(type))
    structure(read, contrasts = if (identical(levels(read), levels(type))) attr(type, "contrasts"))
  }
  list2DF(Map(column, found, recipe$types, .subset(data, recipe$variables)), nrow(data))
}

formula_columns <- function(recipe, data, call, name = "data") {
  unit <- function(column) if (is_dated(column)) paste(c(class(column)[1], attr(column, "units")), collapse = " in ")
  for (variable in intersect(recipe$variables, names(data))) {
    if (!identical(had <- unit(recipe$types[[variable]]), unit(data[[variable]]))) {
      kind <- if (is.null(had)) "no date or time" else paste("a", had)
      abort(sprintf("The covariate \"%s\" was %s in the regression, and must be so here.", variable, kind), call)
    }
  }
  typed_columns(checked_columns(recipe$variables, data, recipe$levels, name, call), recipe, data)
}

model_matrix <- function(recipe, columns, call) {
  force(columns)
  frame <- evaluated(stats::model.frame(recipe$terms, columns, na.action = stats::na.pass), recipe, call)
  for (term in names(recipe$xlevels)) {
    seen <- recipe$xlevels[[term]]
    if (length(unseen <- setdiff(as.character(frame[[term]]), c(seen, NA)))) {
      message <- "`%s` has levels that the regression has not seen: %s. Its levels are %s."
      abort(sprintf(message, term, quoted(utils::head(unseen, 10)), quoted(utils::head(seen, 20))), call)
    }
    frame[[term]] <- factor(frame[[term]], seen)
  }
  evaluated(stats::model.matrix(recipe$terms, frame, recipe$contrasts), recipe, call)
}

design_of <- function(recipe, data, call, name = "data") {
  x <- model_matrix(recipe, formula_columns(recipe, data, call, name), call)
  terms <- c("", attr(recipe$terms, "term.labels"))[attr(x, "assign") + 1]
  list(values = array(x, dim(x)), names = as.list(as_utf8(colnames(x))), terms = as.list(as_utf8(terms)))
}

evaluated <- function(value, recipe, call) {
  tryCatch(value, error = function(error) {
    abort(sprintf("`%s` cannot be evaluated: %s", recipe$name, conditionMessage(error)), call)
  })
}
