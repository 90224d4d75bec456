# Fit the raw laboratory values of the Mayo Clinic's liver disease trial, and draw the result.
library(fsdamr)

labs <- c("bili", "chol", "albumin", "copper", "alk.phos", "ast", "trig", "platelet", "protime")
fit <- fsdam(survival::pbc[labs], opt_numCode = 3)
print(summary(fit))

file <- commandArgs(trailingOnly = TRUE)[1]
pdf(file)
plot(fit, "decoder.func", k = 1)
plot(fit, "mse")
plot(fit, "history")
plot(fit, "scatterplot", dim.1 = "bili", dim.2 = "copper")
plot(fit, "correlations")
biplot(fit, group = factor(survival::pbc$status, labels = c("Censored", "Transplant", "Died")))
invisible(dev.off())
cat("\nThe plots are in", file, "\n")
