#' @details
#' [fsdam()] summarises a panel of markers, and [fsdam_regress()] tests whether that summary differs between arms or
#' changes with time. `vignette("fsdamr")` shows both. The computing is done by a Python engine that ships inside this
#' package; [fsdam_config()] shows which Python runs it.
#'
#' Errors have the class `fsdam_error`, and `fsdam_input_error` too when data or an argument is the
#' cause. Warnings have the class `fsdam_warning`.
#' @keywords internal
"_PACKAGE"
