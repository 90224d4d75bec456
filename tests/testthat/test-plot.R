test_that("every plot takes the user's style, restores par() and returns its numbers invisibly", {
  pdf(file <- tempfile(), compress = FALSE, useKerning = FALSE)
  par(mfrow = c(1, 2), cex = 0.7)
  settings <- function() par(c("mfrow", "mar", "oma", "cex", "mex", "mgp", "tcl", "ask", "las"))
  before <- settings()
  boot <- fsdam_bootstrap(fit, 4, seed = 1)
  plots <- c(
    lapply(c("mse", "history", "scatterplot", "correlations", "scores"), function(which) \(...) plot(fit, which, ...)),
    \(...) plot(fit, "decoder.func", 2, bootstrap = boot, ...),
    \(...) plot(fit, "scores", k = 3, group = rep(c("a", NA), 30), normal = TRUE, ...),
    \(...) biplot(fit, ...),
    \(...) plot(boot, ...),
    \(...) plot(fsdam_cv(fit, n_repeats = 1, seed = 1), ...),
    \(...) plot(fsdam_stability(fit, 2, seed = 1), ...)
  )
  for (draw in plots) {
    expect_gt(length(expect_invisible(draw(main = "MyTitle", xlab = "MyAxis", col = "purple"))), 0)
    expect_identical(settings(), before)
  }
  dev.off()
  page <- readLines(file, warn = FALSE)
  for (text in c("MyTitle", "MyAxis")) expect_length(grep(text, page, useBytes = TRUE), length(plots))
})

test_that("`col` colours the data and is not taken for `col.predict`", {
  for (which in c("mse", "history", "decoder.func", "scatterplot", "scores")) {
    pdf(file <- tempfile(), compress = FALSE)
    plot(fit, which, col = "#00FF00", type = "b")
    dev.off()
    page <- readLines(file, warn = FALSE)
    expect_true(any(grepl("0.000 1.000 0.000 scn", page, fixed = TRUE, useBytes = TRUE)), label = which)
  }
  pdf(NULL)
  on.exit(dev.off())
  expect_no_warning(plot(fit, "mse", log = "y"))
  expect_lt(10^par("usr")[3], fit$mse[3])
  expect_no_error(biplot(fit, group = gl(2, 30, labels = c("f", "m")), col = gl(2, 30, labels = c("f", "m"))))
})

test_that("named colours go to their groups, and invisible ones are refused", {
  drawn <- function(col) {
    pdf(file <- tempfile(), compress = FALSE)
    plot(fit, "scores", group = gl(2, 30, labels = c("f", "m")), col = col)
    dev.off()
    grep(" scn$", readLines(file, warn = FALSE), value = TRUE, useBytes = TRUE)
  }
  expect_identical(drawn(c(m = "blue", f = "red")), drawn(c("red", "blue")))
  expect_refusal(plot(fit, "scores", col = rep(0:1, 30)), "cannot be seen")
})

test_that("the plots show the fit's numbers", {
  pdf(NULL)
  on.exit(dev.off())
  expect_equal(plot.fsdam(fit, "mse")$mse, c(59 / 60, fit$mse))
  expect_identical(plot(fit, "decoder.func")$scores, unname(fit$code[, 1]))
  scatter <- plot(fit, "scatterplot", k = 2, dim.1 = "Y5", dim.2 = 8)
  expect_equal(scatter$fitted, unname(fit$prediction[[2]][order(fit$code[, 2]), c(5, 8)]))
  loaded <- fsdam_load(fsdam_save(fit, tempfile()))
  expect_identical(plot(loaded, "decoder.func", variables = "Y2")$curves[, 1], plot(fit, "decoder.func")$curves[, 2])
  expect_refusal(plot(fit, "decoder.func", k = 4), "`k` must be a whole number from 1 to 3")
  expect_refusal(plot(fit, "scatterplot", dim.1 = 0), "positions from 1 to 9")
  expect_refusal(plot(fit, "scores", group = 1:2), "each of the 60 rows")
  expect_refusal(plot(fit, "mse", group = 1:60), "takes no `group`")
})
