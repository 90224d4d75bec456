# R's formulas, as the matrices that the engine takes.

# How a formula makes its columns, so that new rows get the same levels, contrasts and knots.
learn_formula <- function(formula, name, data, call) {
  if (!inherits(formula, "formula") || length(formula) != 2 || any(c("|", "||", ".", "offset") %in% all.names(formula))) {
    abort(paste0(
      "`", name, "` must be a formula with only a right-hand side, such as `~ arm * day`. The factors are the ",
      "response, and random effects go in `subject` and `random`."
    ), call)
  }
  # A name that is no column may be a setting, such as a spline's knots.
  is_setting <- function(name) {
    value <- get0(name, environment(formula))
    !name %in% names(data) && !is.null(value) && !is.function(value) && NROW(value) != nrow(data)
  }
  recipe <- list(name = name, terms = formula, variables = Filter(Negate(is_setting), all.vars(formula)))
  columns <- formula_columns(recipe, data, call)
  recipe$levels <- lapply(columns, levels)
  frame <- evaluated(stats::model.frame(formula, columns, na.action = stats::na.pass), recipe, call)
  recipe$terms <- attr(frame, "terms")
  recipe$xlevels <- stats::.getXlevels(recipe$terms, frame)
  recipe$contrasts <- attr(evaluated(stats::model.matrix(recipe$terms, frame), recipe, call), "contrasts")
  recipe
}

# The formula's variables, checked, and with one spelling for each level.
formula_columns <- function(recipe, data, call, name = "data") {
  if (!length(recipe$variables)) {
    return(data.frame(row.names = seq_len(nrow(data))))
  }
  known <- if (!is.null(recipe$levels)) lapply(recipe$levels, function(levels) as.list(as_utf8(levels)))
  arguments <- list(
    step = "columns", X = as_table(data, name, call, recipe$variables), names = as.list(recipe$variables), known = known
  )
  column <- function(found, given) {
    if (is.null(found$labels)) {
      return(found$values)
    }
    read <- factor(found$labels[found$values + 1], found$labels, ordered = is.ordered(given))
    if (identical(levels(read), levels(given)) && is.null(known)) given else read
  }
  found <- ask("regression", arguments, call, list(X = name))
  list2DF(Map(column, found[recipe$variables], .subset(data, recipe$variables)))
}

model_matrix <- function(recipe, columns, call) {
  frame <- evaluated(stats::model.frame(recipe$terms, columns, na.action = stats::na.pass, xlev = recipe$xlevels), recipe, call)
  evaluated(stats::model.matrix(recipe$terms, frame, recipe$contrasts), recipe, call)
}

design_of <- function(recipe, data, call, name = "data") {
  x <- model_matrix(recipe, formula_columns(recipe, data, call, name), call)
  terms <- c("", attr(recipe$terms, "term.labels"))[attr(x, "assign") + 1]
  list(values = matrix(x, nrow(x)), names = as.list(as_utf8(colnames(x))), terms = as.list(as_utf8(terms)))
}

evaluated <- function(value, recipe, call) {
  tryCatch(value, error = function(error) {
    abort(sprintf("`%s` cannot be evaluated: %s", recipe$name, conditionMessage(error)), call)
  })
}
