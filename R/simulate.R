#' Data from the two papers, with its true latents
#'
#' @param design `"simulation"` is Fong and Xu's nine noisy monotone readings of three latents, and
#'   `"mixed"` its variant in which two variables each read two latents. `"helix"`, `"guttman"` and
#'   `"cylinders"` are Takane's three examples.
#' @param n The number of rows of the first two designs, by default 250.
#' @param seed A seed. `NULL` draws one from R's generator, if the design is random.
#' @return A list of two data frames: `data`, unscaled, and `latents`.
#' @examplesIf fsdam_available()
#' simulated <- fsdam_simulate(n = 100, seed = 1)
#' cor(fsdam(simulated$data, 3)$code, simulated$latents, method = "spearman")
#' @export
fsdam_simulate <- function(design = c("simulation", "mixed", "helix", "guttman", "cylinders"), n = NULL, seed = NULL) {
  call <- sys.call()
  design <- one_of(design, eval(formals()$design), "design", call)
  sized <- design %in% c("simulation", "mixed")
  if (!sized && !is.null(n)) abort(sprintf("The \"%s\" design has a fixed size, and takes no `n`.", design), call)
  arguments <- list(
    design = if (sized) "simulation" else design, n = n, mixed = if (sized) design == "mixed",
    random_state = if (sized || design == "cylinders") seed_or_draw(seed)
  )
  ask("simulate", scalars(arguments, call), call)
}
