#' Nonlinear principal components with no monotonicity
#'
#' The five-layer autoencoder of Kramer (1991) and Takane (1995), for data that lies along a curve or
#' surface which doubles back. Training starts from the principal components and from two Isomap
#' embeddings, and keeps the best.
#'
#' @inheritParams fsdam
#' @param n_components The number of components.
#' @param architecture `"simultaneous"` fits all components at once; `"sequential"` fits each to what
#'   the earlier ones left; `"hierarchical"` fits all at once so that every leading set rebuilds the data.
#' @param hidden_units Tanh units in the encoder and in the decoder, by default 16.
#' @param n_starts Random draws of the units for each of the three starts, by default 1.
#' @param seed A seed for the engine's own generator. `NULL` draws one from R's.
#' @param gpu As `opt_gpu` in [fsdam()].
#' @return A list of classes `nonlinear_pca` and `fsdam`, with the fields and methods of [fsdam()].
#' @examplesIf fsdam_available()
#' helix <- fsdam_simulate("helix")
#' fit <- nonlinear_pca(helix$data, 1)
#' plot(helix$latents$angle, fit$code[, 1])
#' @export
nonlinear_pca <- function(dat, n_components, architecture = c("simultaneous", "sequential", "hierarchical"),
                          hidden_units = NULL, weights = NULL, scale = TRUE, n_starts = NULL, seed = 1, gpu = NULL,
                          verbose = NULL, control = fsdam_control(), transformation = NULL, lower = NULL, upper = NULL,
                          adjust = NULL, preserve = NULL) {
  call <- sys.call()
  check_table(dat, "dat", call)
  observed <- observation_options(dat, transformation, lower, upper, adjust, preserve, call)
  if (!inherits(control, "fsdam_control") || !is.null(control$tau3)) {
    refuse("control", "a result of `fsdam_control()` with no `tau3`", control, call)
  }
  options <- list(
    n_components = n_components,
    architecture = one_of(architecture, eval(formals()$architecture), "architecture", call),
    hidden_units = hidden_units, standardize = scale, n_init = n_starts, random_state = seed_or_draw(seed),
    device = as_device(gpu, "gpu", call), verbose = verbose
  )
  options <- c(scalars(c(options, unclass(control)), call), observed)
  fit_model("NonlinearPCA", options, dat, weights, call, c(X = "dat", gpu_words))
}
