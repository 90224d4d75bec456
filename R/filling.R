# The engine's imputations, written into the user's own table.

# `data` with the columns that the engine made for it, when it was sent with these `wanted`.
with_changes <- function(data, changes, wanted) {
  places <- kept_columns(data, wanted)[changes$places + 1]
  if (is.matrix(data) && !length(changes$codings)) {
    if (is.character(data) && length(places) == ncol(data)) data <- array(NA_real_, dim(data), dimnames(data))
    if (length(places)) data[, places] <- changes$values
    return(data)
  }
  columns <- lapply(seq_along(places), function(j) changes$values[, j])
  coded <- match(as.integer(names(changes$codings)), changes$places)
  columns[coded] <- Map(decode_column, columns[coded], changes$codings)
  if (is.matrix(data)) {
    data[, places] <- unlist(columns)
  } else if (length(places)) {
    data[places] <- Map(like_column, columns, .subset(data, places))
  }
  data
}

decode_column <- function(codes, coding) {
  labels <- as.character(coding$labels)
  text <- labels[codes + 1]
  if (coding$kind == "text") text else factor(text, labels, ordered = coding$kind != "a factor")
}

# With the old column's label, and all its attributes if it is of the same plain type.
like_column <- function(new, old) {
  if (typeof(old) == typeof(new) && !is.object(old) && !is.factor(new)) attributes(new) <- attributes(old)
  attr(new, "label") <- attr(old, "label", exact = TRUE)
  new
}
