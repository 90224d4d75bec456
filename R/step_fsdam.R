#' Monotone nonlinear components as a recipe step
#'
#' Like `recipes::step_pca()`, this replaces the selected variables by their components. It scales them
#' itself, and takes missing values. A recipe's frequency weights are counts: the result is that of
#' repeating each row so often, up to 100 million cells. The prepared step holds the model and no
#' training rows.
#'
#' @param recipe A recipe.
#' @param ... Selectors of numeric variables.
#' @param num_comp The number of components, which can be tuned. More than the variables allow means as
#'   many as they do, or with `joint` as many as [monotone_factors()] finds; 0 leaves them as they are.
#' @param options A list of further arguments to [fsdam()], or to [monotone_factors()].
#' @param joint Whether to fit [monotone_factors()] in place of [fsdam()].
#' @param prefix The start of the new variables' names.
#' @param keep_original_cols Whether to keep the selected variables too.
#' @param role,trained,skip,id As in other recipe steps.
#' @param x A `step_fsdam` object.
#' @param type `"coef"` for the Spearman correlations (of factors, the loadings), or `"variance"` for the variance
#'   explained.
#' @return The recipe with the step added. `tidy()` gives a tibble of `terms`, `value`, `component` and `id`.
#' @examplesIf fsdam_available() && requireNamespace("recipes", quietly = TRUE)
#' library(recipes)
#' prepared <- recipe(Species ~ ., iris) |>
#'   step_fsdam(all_numeric_predictors(), num_comp = 2) |>
#'   prep()
#' bake(prepared, head(iris))
#' tidy(prepared, number = 1)
#' @export
step_fsdam <- function(recipe, ..., num_comp = 5, options = list(), prefix = "C", keep_original_cols = FALSE,
                       role = "predictor", trained = FALSE, skip = FALSE, id = recipes::rand_id("fsdam"),
                       joint = FALSE) {
  if (!isTRUE(joint) && !isFALSE(joint)) refuse("joint", "TRUE or FALSE", joint, sys.call())
  if (length(own <- intersect(names(options), c("dat", "opt_numCode", "n_components", "weights")))) {
    abort(sprintf("The step sets %s itself, from its selectors, `num_comp` and case weights.", ticked(own)), sys.call())
  }
  step <- recipes::step(
    subclass = "fsdam", terms = rlang::enquos(...), num_comp = num_comp, options = options, prefix = prefix,
    keep_original_cols = keep_original_cols, role = role, trained = trained, res = NULL, columns = NULL,
    case_weights = NULL, joint = joint, skip = skip, id = id
  )
  recipes::add_step(recipe, step)
}

#' @exportS3Method recipes::prep
prep.step_fsdam <- function(x, training, info = NULL, ...) { # nolint: object_name_linter.
  covariates <- c(x$options$adjust, x$options$preserve)
  x$columns <- recipes::recipes_eval_select(x$terms, training, info)
  x$columns <- x$columns[!x$columns %in% covariates]
  weights <- recipes::get_case_weights(info, training)
  x["case_weights"] <- list(recipes::are_weights_used(weights, unsupervised = TRUE))
  x["res"] <- list(NULL)
  if (!is.numeric(x$num_comp) || !isTRUE(x$num_comp >= 0 & x$num_comp %% 1 == 0)) {
    refuse("num_comp", "a whole number, 0 or more", x$num_comp, NULL)
  }
  if (length(x$columns) > 0 && x$num_comp > 0) {
    rows <- training[c(x$columns, intersect(covariates, names(training)))]
    if (isTRUE(x$case_weights)) rows <- repeated(rows, as.double(weights))
    fit_with <- function(m) {
      do.call(if (isTRUE(x$joint)) "monotone_factors" else "fsdam", c(list(dat = quote(rows), m), x$options))
    }
    # Constant or redundant columns can leave a resample fewer dimensions than were asked for.
    fit <- tryCatch(fit_with(x$num_comp), fsdam_dimension_error = function(error) fit_with(NULL))
    fit[c("data", "code", "prediction", "weights")] <- list(NULL)
    fit$call <- NULL
    x$res <- fit
  }
  x$trained <- TRUE
  x
}

# The engine's weights are relative. Counts also say how much data there is, which the ridges depend on.
repeated <- function(rows, counts) {
  if (anyNA(counts)) abort(sprintf("The frequency weight of row %d is missing.", which(is.na(counts))[1]), NULL)
  if (sum(counts) * ncol(rows) > 1e8) {
    message <- "The frequency weights stand for %s rows, and the step takes 100 million cells. Scale the counts down."
    abort(sprintf(message, format(sum(counts), big.mark = ",", scientific = FALSE)), NULL)
  }
  rows[rep(seq_along(counts), counts), , drop = FALSE]
}

#' @exportS3Method recipes::bake
bake.step_fsdam <- function(object, new_data, ...) { # nolint: object_name_linter.
  recipes::check_new_data(object$columns, object, new_data)
  if (is.null(object$res)) {
    return(new_data)
  }
  scores <- stats::predict(object$res, new_data)
  colnames(scores) <- recipes::names0(ncol(scores), object$prefix)
  kept <- if (object$keep_original_cols) new_data else new_data[setdiff(names(new_data), object$columns)]
  scores <- recipes::check_name(tibble::as_tibble(scores), kept, object)
  kept[names(scores)] <- scores
  kept
}

#' @export
print.step_fsdam <- function(x, width = max(20, options()$width - 30), ...) {
  title <- if (isTRUE(x$joint)) "Monotone factors of " else "Monotone nonlinear components of "
  recipes::print_step(x$columns, x$terms, x$trained, title, width, case_weights = x$case_weights)
  invisible(x)
}

#' @rdname step_fsdam
#' @export
tidy.step_fsdam <- function(x, type = c("coef", "variance"), ...) {
  type <- one_of(type, c("coef", "variance"), "type", sys.call())
  if (is.null(x$res)) {
    terms <- if (x$trained) unname(x$columns) else recipes::sel2char(x$terms)
    return(tibble::tibble(terms = terms, value = NA_real_, component = NA_character_, id = x$id))
  }
  m <- length(x$res$mse)
  if (type == "variance") {
    terms <- rep(c("percent variance", "cumulative percent variance"), each = m)
    value <- 100 * c(x$res$explained, x$res$cumulative)
    return(tibble::tibble(terms = terms, value = value, component = rep(seq_len(m), 2), id = x$id))
  }
  tibble::tibble(
    terms = rep(unname(x$columns), m), value = as.vector(loadings_of(x$res)),
    component = rep(recipes::names0(m, x$prefix), each = length(x$columns)), id = x$id
  )
}

#' @exportS3Method generics::tunable
tunable.step_fsdam <- function(x, ...) { # nolint: object_name_linter.
  tibble::tibble(
    name = "num_comp", call_info = list(list(pkg = "dials", fun = "num_comp", range = c(1L, 4L))),
    source = "recipe", component = "step_fsdam", component_id = x$id
  )
}

#' @exportS3Method generics::required_pkgs
required_pkgs.step_fsdam <- function(x, ...) { # nolint: object_name_linter.
  "fsdamr"
}
