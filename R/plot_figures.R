# The numbers behind a fit's plots, for base graphics and ggplot2 alike.

# The engine's figure for each plot, and the arguments that it takes.
figure_kinds <- list(
  mse = list("errors"),
  history = list("history"),
  correlations = list("correlation_map", "variables", "n_variables"),
  decoder.func = list("curves", "variables", "n_variables", "bootstrap"),
  covariates = list("covariate_map", "variables"),
  scatterplot = list("scatter"),
  scores = list("scores", "group", "normal", "ellipses"),
  biplot = list("biplot", "group", "normal", "ellipses", "variables", "n_variables")
)

# The rows that a plot shows. Curves can do without.
plotted_rows <- function(which, fit, data, call) {
  if (which %in% c("scatterplot", "scores", "biplot", "covariates")) {
    return(rows_of(fit, data, "data", call))
  }
  if (which == "decoder.func") if (is.null(data)) fit[["data"]] else data
}

# `options` are the user's, of which some plots take each; `group` is the expression that gave that option.
figure <- function(which, fit, rows, k, options, group, call, words = list(), pair = NULL) {
  given <- without_nulls(options)
  given <- given[!vapply(names(given), function(name) identical(given[[name]], formals(plot.fsdam)[[name]]), NA)]
  if (length(stray <- setdiff(names(given), figure_kinds[[which]][-1]))) {
    abort(sprintf("The \"%s\" plot takes no %s.", which, ticked(stray)), call)
  }
  one <- function() scalars(list(k = if (is.null(k)) 1 else k), call)$k
  arguments <- c(
    list(name = figure_kinds[[which]][[1]], model = fit$model),
    list(X = if (!is.null(rows)) as_table(rows, "data", call, if (which != "covariates") wanted_by(fit))),
    switch(which,
      decoder.func = list(component = one()),
      scatterplot = list(n_components = one()),
      scores = ,
      biplot = list(components = several(k))
    ),
    scalars(given[names(given) %in% c("normal", "ellipses", "n_variables")], call),
    list(
      variables = c(pair, several(options[["variables"]])), bootstrap = as_bootstrap(options$bootstrap, call),
      group = as_group(options$group, group, rows, call)
    )
  )
  ask("figure", arguments, call, words)
}

# Numbers as they are, and anything else as positions among labels. It is named if `expression` names a column.
as_group <- function(group, expression, rows, call) {
  if (is.null(group)) {
    return(NULL)
  }
  if (is.call(expression) && deparse1(expression[[1]]) %in% c("$", "[[")) expression <- expression[[3]]
  name <- if (is.name(expression) || is.character(expression)) as.character(expression)[1] else ""
  if (is.character(group) && length(group) == 1 && group %in% colnames(rows)) {
    name <- group
    group <- column_of(rows, match(name, colnames(rows)))
  }
  if (!is.atomic(group) || length(group) != NROW(rows)) {
    refuse("group", sprintf("a value for each of the %d rows, or a column's name", NROW(rows)), group, call)
  }
  labels <- if (!is.numeric(group)) as.list(as_utf8(levels(group <- factor(group))))
  values <- if (is.numeric(group)) as_numbers(group) else as.integer(group) - 1
  list(values = array(replace(values, is.na(values), NaN)), labels = labels, name = as_utf8(name))
}
