# The user's statistic as the engine calls it back: plain arrays in, and its values or its error out.
as_statistic <- function(statistic, wanted, call) {
  if (is.null(statistic)) {
    return(NULL)
  }
  if (!is.function(statistic)) refuse("statistic", "a function of rows, weights and scores", statistic, call)
  asked <- intersect(c("clusters", "model"), names(formals(statistic))[-(1:3)])
  callback <- function(rows, weights, scores, components, clusters, replicate) {
    scores <- as.data.frame(labelled(scores, NULL, components))
    model <- structure(list(replicate = replicate, wanted = wanted, components = components), class = "fsdam_replicate")
    further <- list(clusters = as.vector(clusters), model = model)[asked]
    tryCatch(
      {
        values <- do.call(statistic, c(list(as.integer(rows) + 1L, as.vector(weights), scores), further))
        if (!(is.numeric(values) || is.logical(values)) || !length(values)) {
          stop("it must give one or more numbers, not a ", class(values)[1], ".")
        }
        list(values = several(as.double(values)), names = as.list(term_names(values)))
      },
      error = function(error) list(error = conditionMessage(error))
    )
  }
  list(callback = callback, takes_model = "model" %in% asked)
}

#' @export
predict.fsdam_replicate <- function(object, newdata, type = c("code", "normal", "se"), ...) {
  call <- sys.call()
  no_dots(call, ...)
  methods <- c(code = "transform", normal = "normal_scores", se = "standard_errors")
  arguments <- list(
    replicate = object$replicate, X = as_table(newdata, "newdata", call, object$wanted),
    method = methods[[one_of(type, names(methods), "type", call, abbreviated = TRUE)]]
  )
  labelled(ask("replicate", arguments, call, list(X = "newdata")), row_labels(newdata), object$components)
}

#' @export
print.fsdam_replicate <- function(x, ...) {
  cat("A bootstrap replicate's fit of ", toString(x$components), ". predict() scores rows with it.\n", sep = "")
  invisible(x)
}

term_names <- function(values) {
  labelled_matrix <- is.matrix(values) && !is.null(rownames(values)) && !is.null(colnames(values))
  given <- if (labelled_matrix) outer(rownames(values), colnames(values), paste) else names(drop(values))
  as.character(ifelse(is.na(given) | given == "", seq_along(given), given))
}
