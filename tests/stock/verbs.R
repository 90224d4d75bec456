# Each of the package's functions once, for tools/check-stock. A new export needs a line in `verbs`.

stopifnot(grepl("openblas", extSoftVersion()[["BLAS"]]))
if ("torch-first" %in% commandArgs()) invisible(reticulate::import("torch"))
library(fsdamr)

markers <- fsdam_simulate(seed = 1)$data
holed <- replace(markers, cbind(1:9, 1:9), NA)
fit <- fsdam(holed, 3)
visits <- cbind(holed, id = rep(1:50, each = 5), day = 0:4, arm = rep(c("a", "b"), each = 5))
file <- tempfile()
pdf(NULL)

verbs <- expression(
  fsdam_available(),
  fsdam_config(),
  fsdam_simulate("helix"),
  check_monotone(markers),
  fsdam(markers, 2, n_starts = 2, control = fsdam_control(alpha = 4)),
  fsdam(markers, 2, opt_nEpochs = 50),
  monotone_factors(holed, 2),
  nonlinear_pca(markers, 1, hidden_units = 4),
  predict(fit, holed, "imputed"),
  predict(fit, type = "normal"),
  predict(fit, type = "se"),
  fsdam(holed, 3, transformation = fit$plan),
  fsdam_impute(fit, visits, n_draws = 2, seed = 1),
  fsdam_diagnose(fit),
  fsdam_diagnose(fit, cells = TRUE),
  result <- fsdam_regress(fsdam(holed, 2), ~ arm * day, visits, subject = "id", random = ~day),
  summary(result),
  predict(result, visits),
  confint(result, level = 0.9),
  residuals(result),
  predict(result, type = "imputed"),
  plot(result, along = "day", by = "arm"),
  fsdam_calibrate(fsdam(cbind(markers, plate = c("a", "b")), 2, adjust = "plate"), cbind(markers, plate = "c")),
  residuals(fit),
  summary(fit),
  plot.fsdam(fit, "decoder.func"),
  plot(fit, "covariates", data = visits),
  biplot(fit),
  tidy(fit),
  glance(fit),
  augment(fit),
  plot(fsdam_bootstrap(fit, 10, seed = 1)),
  plot(fsdam_cv(fit, n_repeats = 1, seed = 1)),
  plot(fsdam_stability(fit, 4, seed = 1)),
  fsdam_load(fsdam_save(fit, file)),
  recipes::prep(step_fsdam(recipes::recipe(~., markers), recipes::all_predictors(), num_comp = 2))
)
if (length(unrun <- setdiff(getNamespaceExports("fsdamr"), all.names(verbs)))) stop("Not run: ", toString(unrun))
for (verb in verbs) {
  writeLines(deparse1(verb))
  eval(verb)
}

# The batched product that R's BLAS would capture, against R's own arithmetic.
torch <- reticulate::import("torch")
blocks <- array(sin(seq_len(3 * 40 * 40)), c(3, 40, 40))
tensor <- torch$tensor(blocks)$contiguous()
stopifnot(all.equal(torch$bmm(tensor, tensor)$numpy()[2, , ], blocks[2, , ] %*% blocks[2, , ]))
