# A result that prints the page that the engine laid out.
new_tables <- function(reply, class) {
  structure(reply[names(reply) != "display"], display = reply$display, class = c(class, "fsdam_tables"))
}

#' @export
print.fsdam_tables <- function(x, digits = 3, ...) {
  page <- attr(x, "display")
  writeLines(page$heading)
  for (title in names(page$tables)) {
    cat("\n", title, ":\n", sep = "")
    print_table(page$tables[[title]], digits)
    if (isTRUE(nzchar(page$more[[title]]))) writeLines(page$more[[title]])
  }
  if (length(page$footing)) writeLines(c("", page$footing))
  invisible(x)
}

# Each row stays on one line, and row numbers are left out.
print_table <- function(table, digits) {
  decimals <- function(column) replace(format(round(column, digits), nsmall = digits), is.na(column), "")
  shown <- table
  shown[] <- lapply(table, function(column) if (is.double(column)) decimals(column) else column)
  print(shown, row.names = .row_names_info(table) > 0, width = 1000)
}
