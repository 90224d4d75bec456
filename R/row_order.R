# Whether a table has a fit's training rows in their order.

# Every marker that `data` shares with the fit must bear the order out. With none, only row names can tell.
in_training_order <- function(fit, data) {
  seen <- fit$data
  if (NROW(data) != nrow(fit$code)) {
    return(FALSE)
  }
  varying <- Filter(function(j) NROW(unique(column_of(seen, j))) > 1, seq_len(ncol(seen)))
  agree <- function(j, k) same_order(column_of(seen, j), column_of(data, k))
  if (is.null(colnames(seen)) || is.null(colnames(data))) {
    # Without names, a marker may be in any column; its own place is the likeliest.
    found <- function(j) !is.na(Position(function(k) isTRUE(agree(j, k)), order(seq_len(NCOL(data)) != j)))
    return(is.na(Position(Negate(found), varying)))
  }
  places <- match(colnames(seen)[varying], colnames(data))
  verdicts <- as.logical(Map(agree, varying[!is.na(places)], places[!is.na(places)]))
  if (all(is.na(verdicts))) {
    return(!setequal(rownames(data), rownames(seen)) || identical(rownames(data), rownames(seen)))
  }
  all(verdicts, na.rm = TRUE)
}

# Whether a column that the fit has `seen` could be the `given` one on an increasing scale, such as its logs,
# perhaps with a floor or with gaps filled. NA if the two cannot be compared.
same_order <- function(seen, given) {
  ordered <- vapply(list(seen, given), function(column) is_numbers(column) || is.ordered(column), NA)
  if (!all(ordered)) {
    return(if (any(ordered)) NA else identical(as.character(seen), as.character(given)))
  }
  if (sum(is.na(seen)) == sum(is.na(given)) && any(is.na(seen) != is.na(given))) {
    return(FALSE)
  }
  both <- !is.na(seen) & !is.na(given)
  seen <- as_numbers(seen)[both]
  given <- as_numbers(given)[both]
  !is.unsorted(given[order(seen, given)]) && (any(given != given[1]) || all(seen == seen[1]))
}
