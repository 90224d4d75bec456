# The Mayo Clinic's trial in liver disease: from raw laboratory values over visits to a test of the drug.
library(fsdamr)

visits <- transform(survival::pbcseq, year = day / 365.25, arm = factor(trt, 0:1, c("placebo", "drug")))
labs <- c("bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime")

fit <- fsdam(visits[labs], n_components = 2)
print(summary(fit))
cat("\nThe plan:\n")
print(fit$plan)
cat("\nThe first suspect cells, which the fit has kept:\n")
print(head(fsdam_diagnose(fit, cells = TRUE)), digits = 3)

cat("\nDoes the drug change the course of the disease?\n")
result <- fsdam_regress(fit, ~ arm * year, visits, subject = "id", random = ~year)
print(summary(result))

file <- commandArgs(trailingOnly = TRUE)[1]
pdf(file)
plot(fit, "decoder.func", k = 1)
plot(fit, "mse")
plot(fit, "correlations")
plot(fit, "covariates", data = visits, variables = c("status", "stage", "year", "edema", "age", "sex", "arm"))
status <- factor(visits$status, labels = c("Censored", "Transplant", "Died"))
biplot(fit, group = status)
plot(result)
plot(result, along = "year", by = "arm")
invisible(dev.off())
cat("\nThe plots are in", file, "\n")
