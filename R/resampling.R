# What the bootstrap, cross-validation and random starts share.

resample <- function(method, fit, data, weights, arguments, seed, n_jobs, scheduler, gpu, call, words = list()) {
  if (is.null(weights) && is.null(data)) weights <- fit$weights
  if (!is.null(scheduler)) require_python("distributed")
  table <- as_table(rows_of(fit, data, "data", call), c(words$X, "data")[1], call, if (!is.null(fit)) wanted_by(fit))
  arguments <- c(
    arguments,
    list(method = method, model = fit$model, X = table, sample_weight = as_weights(weights, call)),
    scalars(list(random_state = seed_or_draw(seed), n_jobs = n_jobs, scheduler = scheduler), call),
    list(device = as_device(gpu, "gpu", call))
  )
  ask("resample", arguments, call, c(words, gpu_words))
}
