#' The plan: what a fit decided about each marker
#'
#' `fit$plan` is a data frame with a row for each marker. Give it as `transformation`, edited or not, and a fit uses it
#' as it is and decides nothing again. An empty entry means no such rule. It survives [write.csv()] and [read.csv()].
#' A column or a marker that you leave out is decided from the data.
#'
#' \describe{
#'   \item{`scale`}{`"none"`, `"log"`, a shifted log such as `"log(x + 12)"`, or `"ordinal"`. A positive marker is
#'     logged if its 95% quantile is over four times its 5% quantile, unless the other scale fits clearly better.}
#'   \item{`lower`, `upper`}{Detection limits, from the arguments of those names or from cells such as `"<0.5"`. A value
#'     beyond one is censored there.}
#'   \item{`floor`, `ceiling`}{A value at which readings pile up. A value at or beyond it is censored.}
#'   \item{`low_fence`, `high_fence`}{Beyond these the scale flattens and goes on rising, so that a far value keeps its
#'     order and has little influence.}
#'   \item{`codes`}{Values such as -999 that stand for a missing reading. No other value is ever taken as missing.}
#'   \item{`n_floor`, `n_ceiling`, `n_far`, `n_codes`}{The number of cells that each rule affects. These
#'     are ignored in a plan that you give.}
#' }
#'
#' @param x A fit's `plan`.
#' @param ... Ignored.
#' @return `x`, invisibly. The printout leaves out the rules that no marker has.
#' @examplesIf fsdam_available() && requireNamespace("survival", quietly = TRUE)
#' labs <- survival::pbc[c("bili", "albumin", "ast", "protime")]
#' plan <- fsdam(labs, 1)$plan
#' plan
#' plan["protime", "high_fence"] <- NA
#' fsdam(labs, 1, transformation = plan)$plan
#' @name fsdam_plan
#' @export
print.fsdam_plan <- function(x, ...) {
  brief <- function(values) {
    text <- if (is.double(values)) vapply(values, format, "", digits = 4, scientific = 5) else as.character(values)
    replace(text, is.na(values), "")
  }
  shown <- as.data.frame(lapply(x, brief), rownames(x), check.names = FALSE)
  unused <- vapply(names(shown), function(name) all(shown[[name]] %in% c("", if (startsWith(name, "n_")) "0")), NA)
  print(if (all(unused)) shown else shown[!unused], width = 1000)
  invisible(x)
}

new_plan <- function(columns, markers) {
  plan <- list2DF(lapply(columns, unlist))
  rownames(plan) <- make.unique(markers)
  structure(plan, class = c("fsdam_plan", "data.frame"))
}

as_plan <- function(plan) {
  if (identical(names(plan)[1], "V1")) names(plan)[1] <- "marker" # fread()'s name for the row names
  cells <- function(column) several(if (is.numeric(column)) as.double(column) else enc2utf8(as.character(column)))
  list(plan = lapply(plan, cells), markers = if (.row_names_info(plan) > 0) as.list(enc2utf8(rownames(plan))))
}
