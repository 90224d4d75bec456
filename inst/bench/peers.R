# One R peer on the rows in a folder: prints its seconds and its error. Arguments: folder n p peer rows.
arguments <- commandArgs(trailingOnly = TRUE)
p <- as.numeric(arguments[3])
read <- function(part) {
  file <- file.path(arguments[1], part)
  matrix(readBin(file, "double", file.size(file) / 8), ncol = p)
}
train <- head(read("train"), as.numeric(arguments[5]))
unseen <- read("unseen")

if (!requireNamespace(arguments[4], quietly = TRUE)) {
  cat("nan nan")
} else if (arguments[4] == "princurve") {
  seconds <- system.time(fit <- princurve::principal_curve(train))[["elapsed"]]
  cat(seconds, mean((princurve::project_to_curve(unseen, fit$s[fit$ord, ])$s - unseen)^2))
} else {
  # nlpca has no encoder, so it cannot score unseen rows.
  cat(system.time(pcaMethods::pca(train, method = "nlpca", nPcs = 3))[["elapsed"]], "nan")
}
