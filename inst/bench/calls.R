# Time every public call in R, on one size, as calls.py does. Arguments: the folder, then the numbers in `size`.
library(fsdamr)
arguments <- commandArgs(trailingOnly = TRUE)
size <- as.list(as.numeric(arguments[-1]))
names(size) <- c("n", "p", "n_boot", "epochs", "limit", "plates", "some_cells", "slow")
read <- function(part) matrix(readBin(file.path(arguments[1], part), "double", size$n * size$p), size$n)

megabytes <- function(field) {
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
}

measure <- function(call) {
  invisible(gc())
  writeLines("5", "/proc/self/clear_refs")
  held <- megabytes("VmRSS")
  times <- NULL
  while (length(times) < 10 && sum(times) < 0.3) {
    start <- Sys.time()
    eval(call, globalenv())
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
    if (length(times) == 1) peak <- megabytes("VmHWM") - held
  }
  c(seconds = min(times), megabytes = peak)
}

rendered <- function(drawing) {
  png(tempfile(), 700, 700)
  force(drawing)
  dev.off()
}

x <- read("train")
gappy <- read("gappy")
study <- data.frame(read("plated"), plate = (seq_len(size$n) - 1) %% size$plates)
some <- size$some_cells %/% size$p
batch <- head(x, some)
gappy_batch <- head(gappy, some)
new_plate <- transform(head(study[study$plate == 0, ], some), plate = size$plates)
arms <- transform(head(study, some), arm = (seq_along(plate) - 1) %/% size$plates %% 2)
weights <- 1 + (seq_len(size$n) - 1) %% 5
file <- tempfile()
# First-use costs belong to start-up.
fit <- fsdam(x[1:100, 1:5], 3)
invisible(list(summary(fit), fsdam_cv(fit), fsdam_bootstrap(fit, 2)))
calls <- alist(
  "fit" = fit <- fsdam(x, 3, verbose = FALSE),
  "fit, limits" = limited <- fsdam(x, 3, lower = size$limit, verbose = FALSE),
  "fit, 20% missing" = fsdam(gappy, 3, verbose = FALSE),
  "fit, adjusted" = adjusted <- fsdam(study, 3, lower = size$limit, adjust = "plate", verbose = FALSE),
  "fit, joint" = joint <- monotone_factors(x, 3, lower = size$limit, verbose = FALSE),
  "transform" = predict(fit, x),
  "transform, one row" = predict(fit, x[1, ]),
  "reconstruct" = fitted(fit, 3),
  "impute" = predict(fit, gappy, "imputed"),
  "batch: normal scores" = predict(fit, batch, "normal"),
  "batch: joint scores" = predict(joint, batch),
  "batch: joint standard errors" = predict(joint, batch, "se"),
  "batch: standard errors" = predict(limited, gappy_batch, "se"),
  "batch: 5 draws" = fsdam_impute(limited, gappy_batch, 5, seed = 1),
  "batch: diagnose" = fsdam_diagnose(limited, batch),
  "batch: suspect cells" = fsdam_diagnose(limited, batch, cells = TRUE),
  "batch: calibrate" = fsdam_calibrate(adjusted, new_plate),
  "summary" = summary(fit),
  "plot, mse" = rendered(plot(fit, "mse")),
  "plot, curves" = rendered(plot(fit, "decoder.func")),
  "plot, heat map" = rendered(plot(fit, "correlations")),
  "plot, biplot" = rendered(biplot(fit)),
  "plot, covariates" = rendered(plot(adjusted, "covariates", data = study)),
  "cross-validation" = fsdam_cv(fit, seed = 1),
  "bootstrap" = fsdam_bootstrap(fit, size$n_boot, seed = 1),
  "save" = fsdam_save(fit, file),
  "load" = fsdam_load(file)
)
slow <- alist(
  "fit, weighted" = fsdam(x, 3, weights = weights, verbose = FALSE),
  "fit, published" = fsdam(x, 3, opt_nEpochs = size$epochs, verbose = FALSE),
  "fit, NonlinearPCA" = nonlinear_pca(x, 3, transformation = "auto", verbose = FALSE),
  "batch: regression" = fsdam_regress(adjusted, ~arm, arms),
  "check_monotone" = check_monotone(x),
  "stability" = fsdam_stability(fit, min(size$n_boot, 20), seed = 1)
)
write.csv(t(vapply(c(calls, if (size$slow) slow), measure, c(0, 0))))
