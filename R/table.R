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
  keep <- kept_columns(data, wanted)
  names <- if (!is.null(colnames(data))) as.list(column_labels(data)[keep])
  if (is.matrix(data) && is.double(data) && !is.object(data)) {
    values <- if (length(keep) < ncol(data)) data[, keep, drop = FALSE] else data
    return(list(values = values, names = names, codings = list()))
  }
  columns <- lapply(keep, function(j) without_long_integers(column_of(data, j)))
  plain <- vapply(columns, function(column) is.numeric(column) && NCOL(column) == 1, NA)
  coded <- lapply(columns[!plain], encode_column, nrow(data))
  columns[plain] <- lapply(columns[plain], as_numbers)
  columns[!plain] <- lapply(coded, `[[`, "codes")
  values <- as.double(unlist(columns, use.names = FALSE))
  dim(values) <- c(nrow(data), length(keep))
  describe <- function(j, column) list(index = j - 1, kind = column$kind, labels = as.list(as_utf8(column$labels)))
  list(values = values, names = names, codings = Map(describe, which(!plain), coded))
}

kept_columns <- function(data, wanted) {
  if (is.null(colnames(data)) || is.null(wanted)) seq_len(ncol(data)) else which(column_labels(data) %in% wanted)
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

is_dated <- function(column) {
  inherits(column, c("Date", "POSIXt", "difftime"))
}

as_utf8 <- function(text) {
  iconv(enc2utf8(as.character(text)), "UTF-8", "UTF-8", sub = "byte")
}

# A vector's bare values, with NA for the codes that an SPSS file declares missing.
bare_values <- function(column) {
  codes <- attr(column, "na_values", exact = TRUE)
  range <- attr(column, "na_range", exact = TRUE)
  values <- as.vector(unclass(column))
  if (!is.null(codes)) values[values %in% codes] <- NA
  if (!is.null(range)) values[which(values >= range[1] & values <= range[2])] <- NA
  values
}

as_numbers <- function(column) {
  if (inherits(column, "integer64")) {
    loadNamespace("bit64") # for its methods
    return(as.double(column))
  }
  as.double(bare_values(column))
}

# A column that is not numeric, as positions among its labels, from 0. The engine knows the kinds by these names.
encode_column <- function(column, n) {
  if (NCOL(column) == 1 && is.logical(column)) {
    return(list(kind = "logical values", labels = c("FALSE", "TRUE"), codes = as.double(column)))
  }
  if (is.factor(column)) {
    labels <- levels(column)[!is.na(levels(column))]
    kind <- if (is.ordered(column)) "an ordered factor" else "a factor"
    return(list(kind = kind, labels = labels, codes = match(levels(column), labels)[as.integer(column)] - 1))
  }
  if (NCOL(column) == 1 && is.character(column)) {
    text <- bare_values(column)
    labels <- unique(text[!is.na(text)])
    return(list(kind = "text", labels = labels, codes = match(text, labels) - 1))
  }
  oldClass(column) <- setdiff(oldClass(column), "AsIs")
  list(kind = if (is_dated(column)) "dates or times" else paste("a", class(column)[1]), codes = rep(NA_real_, n))
}

as_weights <- function(weights, call) {
  if (is.null(weights)) {
    return(NULL)
  }
  if (!is_numbers(weights)) refuse("weights", "numbers, one for each row", weights, call)
  array(as_numbers(weights))
}

# Integers that a double cannot tell apart are barcodes or subjects' numbers, and become text.
without_long_integers <- function(column) {
  long <- inherits(column, "integer64") && any(abs(suppressWarnings(as_numbers(column))) >= 2^53, na.rm = TRUE)
  if (long) as.character(column) else column
}

# Strata or clusters, as numbers.
as_labels <- function(labels, name, call) {
  if (is.null(labels)) {
    return(NULL)
  }
  if (!is.atomic(labels)) refuse(name, "a vector with one value for each row", labels, call)
  labels <- without_long_integers(labels)
  if (inherits(labels, "integer64")) labels <- as_numbers(labels)
  if (inherits(labels, "haven_labelled")) labels <- bare_values(labels)
  array(as.double(match(labels, unique(labels[!is.na(labels)]))))
}

row_labels <- function(data) {
  if (is.matrix(data) || .row_names_info(data) > 0) rownames(data)
}
