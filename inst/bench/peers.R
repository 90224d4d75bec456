# One R peer on standardised logs: prints its seconds and its error, as peers.py measures them.
# Arguments: folder n p peer rows limit.
arguments <- commandArgs(trailingOnly = TRUE)
p <- as.numeric(arguments[3])
read_logs <- function(part) {
  file <- file.path(arguments[1], part)
  matrix(log(readBin(file, "double", file.size(file) / 8)), ncol = p)
}
logs <- scale(read_logs("train"))
alike <- function(values) scale(values, attr(logs, "scaled:center"), attr(logs, "scaled:scale"))
train <- head(logs, as.numeric(arguments[5]))
unseen <- alike(read_logs("unseen"))
error <- function(rebuilt) mean((pmax(rebuilt, alike(0 * unseen + log(as.numeric(arguments[6])))) - unseen)^2)

if (!requireNamespace(arguments[4], quietly = TRUE)) {
  cat("nan nan")
} else if (arguments[4] == "psych") {
  invisible(psych::fa(train[1:100, 1:5], 1)) # first-use costs belong to start-up
  seconds <- system.time(fit <- psych::fa(train, 3, rotate = "varimax"))[["elapsed"]]
  cat(seconds, error(unseen %*% fit$weights %*% t(fit$loadings)))
} else if (arguments[4] == "princurve") {
  seconds <- system.time(fit <- princurve::principal_curve(train))[["elapsed"]]
  cat(seconds, error(princurve::project_to_curve(unseen, fit$s[fit$ord, ])$s))
} else {
  # nlpca has no encoder, so it cannot score unseen rows.
  cat(system.time(pcaMethods::pca(train, method = "nlpca", nPcs = 3))[["elapsed"]], "nan")
}
