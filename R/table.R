# R's tables as the engine takes them. The engine words every message about their contents.

check_table <- function(data, name, call) {
  if (inherits(data, "formula")) {
    abort(sprintf("`%s` takes no formula. Give the markers' columns, as in `data[c(\"a\", \"b\")]`.", name), call)
  }
  if (!is.data.frame(data) && !is.matrix(data)) refuse(name, "a data frame or a matrix", data, call)
}

# `wanted` names the columns to keep, if the table has names and so had the fit.
as_table <- function(data, name, call, wanted = NULL) {
  check_table(data, name, call)
  labels <- colnames(data)
  keep <- if (is.null(labels) || is.null(wanted)) seq_len(ncol(data)) else which(column_labels(data) %in% wanted)
  names <- if (!is.null(labels)) as.list(column_labels(data)[keep])
  if (is.matrix(data) && is.double(data) && !is.object(data)) {
    values <- if (length(keep) < ncol(data)) data[, keep, drop = FALSE] else data
    return(list(values = values, names = names, foreign = list()))
  }
  columns <- lapply(keep, function(j) column_of(data, j))
  numeric <- vapply(columns, is_numbers, NA)
  foreign <- lapply(which(!numeric), function(j) c(index = j - 1, describe_column(columns[[j]])))
  columns[!numeric] <- list(double(nrow(data)))
  values <- as.double(unlist(lapply(columns, as_numbers), use.names = FALSE))
  dim(values) <- c(nrow(data), length(keep))
  list(values = values, names = names, foreign = foreign)
}

column_labels <- function(data) {
  labels <- enc2utf8(colnames(data))
  replace(labels, is.na(labels), "NA")
}

column_of <- function(data, j) {
  if (is.matrix(data)) data[, j] else .subset2(data, j)
}

is_numbers <- function(column) {
  (is.numeric(column) || is.logical(column)) && NCOL(column) == 1
}

as_numbers <- function(column) {
  if (inherits(column, "integer64")) {
    return(bit64::as.double.integer64(column))
  }
  as.double(unclass(column))
}

describe_column <- function(column) {
  if (is.character(column) || is.factor(column)) {
    values <- enc2utf8(as.character(unique(column[!is.na(column)])))
    values <- iconv(values, "UTF-8", "UTF-8", sub = "byte")
    return(list(kind = if (is.factor(column)) "a factor" else "text", values = as.list(values)))
  }
  dated <- inherits(column, c("Date", "POSIXt", "difftime"))
  oldClass(column) <- setdiff(oldClass(column), "AsIs")
  list(kind = if (dated) "dates or times" else paste("a", class(column)[1]), values = list())
}

as_weights <- function(weights, call) {
  if (is.null(weights)) {
    return(NULL)
  }
  if (!is_numbers(weights)) refuse("weights", "numbers, one for each row", weights, call)
  array(as_numbers(weights))
}

# Strata or clusters, as numbers.
as_labels <- function(labels, name, call) {
  if (is.null(labels)) {
    return(NULL)
  }
  if (!is.atomic(labels)) refuse(name, "a vector with one value for each row", labels, call)
  if (inherits(labels, "integer64")) labels <- bit64::as.character.integer64(labels)
  array(as.double(match(labels, unique(labels[!is.na(labels)]))))
}

row_labels <- function(data) {
  if (is.matrix(data) || .row_names_info(data) > 0) rownames(data)
}

# `data` with its missing cells taken from `filled`, whose columns are the fit's variables.
with_gaps_filled <- function(data, filled, wanted) {
  places <- if (is.null(colnames(data)) || is.null(wanted)) seq_len(ncol(data)) else match(wanted, column_labels(data))
  for (j in seq_along(places)) {
    column <- column_of(data, places[j])
    gaps <- is.na(as_numbers(column))
    if (!any(gaps)) next
    if (is.matrix(data)) {
      data[gaps, places[j]] <- filled[gaps, j]
    } else {
      data[[places[j]]] <- if (is.double(column) && !is.object(column)) {
        replace(column, gaps, filled[gaps, j])
      } else {
        filled[, j]
      }
    }
  }
  data
}
