# Time every public call in R, on one size, as calls.py does. Arguments: folder n p n_boot epochs.
library(fsdamr)
arguments <- commandArgs(trailingOnly = TRUE)
size <- setNames(as.list(as.numeric(arguments[-1])), c("n", "p", "n_boot", "epochs"))
read <- function(part) matrix(readBin(file.path(arguments[1], part), "double", size$n * size$p), size$n)

megabytes <- function(field) {
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
}

measure <- function(call) {
  invisible(gc())
  writeLines("5", "/proc/self/clear_refs")
  held <- megabytes("VmRSS")
  times <- NULL
  while (length(times) < 20 && sum(times) < 2) {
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
weights <- 1 + (seq_len(size$n) - 1) %% 5
file <- tempfile()
fit <- fsdam(x, 3, verbose = FALSE)
calls <- alist(
  "fit" = fsdam(x, 3, verbose = FALSE),
  "fit, 20% missing" = fsdam(gappy, 3, verbose = FALSE),
  "fit, weighted" = fsdam(x, 3, weights = weights, verbose = FALSE),
  "fit, published" = fsdam(x, 3, opt_nEpochs = size$epochs, verbose = FALSE),
  "fit, NonlinearPCA" = nonlinear_pca(x, 3, verbose = FALSE),
  "transform" = predict(fit, x),
  "transform, one row" = predict(fit, x[1, ]),
  "normal scores" = predict(fit, x, "normal"),
  "inverse" = fitted(fit),
  "impute" = predict(fit, gappy, "imputed"),
  "summary" = summary(fit),
  "check_monotone" = check_monotone(x),
  "plot, mse" = rendered(plot(fit, "mse")),
  "plot, curves" = rendered(plot(fit, "decoder.func")),
  "plot, heat map" = rendered(plot(fit, "correlations")),
  "plot, biplot" = rendered(biplot(fit)),
  "cross-validation" = fsdam_cv(fit, seed = 1),
  "bootstrap" = fsdam_bootstrap(fit, size$n_boot, seed = 1),
  "stability" = fsdam_stability(fit, min(size$n_boot, 20), seed = 1),
  "save" = fsdam_save(fit, file),
  "load" = fsdam_load(file)
)
write.csv(t(vapply(calls, measure, c(0, 0))))
