test_that("every plot takes the user's style, restores par() and returns its numbers invisibly", {
  pdf(file <- tempfile(), compress = FALSE, useKerning = FALSE)
  par(mfrow = c(1, 2), cex = 0.7)
  settings <- function() par(c("mfrow", "mar", "oma", "cex", "mex", "mgp", "tcl", "ask", "las"))
  before <- settings()
  boot <- fsdam_bootstrap(fit, 4, seed = 1)
  study <- cbind(markers, arm = c("a", "b"))
  result <- fsdam_regress(fsdam(markers[1:5], 1), ~arm, study)
  plots <- c(
    lapply(c("mse", "history", "scatterplot", "correlations", "scores"), function(which) \(...) plot(fit, which, ...)),
    \(...) plot(fit, "decoder.func", 2, bootstrap = boot, ...),
    \(...) plot(fit, "scores", k = 3, group = rep(c("a", NA), 30), normal = TRUE, ...),
    \(...) plot(fit, "scores", group = markers$Y9, ...),
    \(...) biplot(fit, ...),
    \(...) plot(fit, "covariates", data = study, ...),
    \(...) plot(result, ...),
    \(...) plot(result, along = "arm", ...),
    \(...) biplot(fit, group = rep(c("a", "b"), 30), variables = "Y1", ...),
    \(...) plot(fsdam_diagnose(fit), ...),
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
  curves <- plot(fit, "decoder.func", k = 2)
  expect_identical(curves$names, names(sort(-abs(fit$correlations[, 2]))))
  expect_identical(plot(loaded, "decoder.func", 2, variables = "Y2")$curves[, 1], curves$curves[, curves$names == "Y2"])
  heat <- plot(fit, "correlations", variables = c(9, 1))
  expect_identical(heat$correlations, unname(fit$correlations[c(9, 1), ]))
  expect_refusal(plot(fit, "decoder.func", k = 4), "`k` must be a whole number from 1 to 3")
  expect_refusal(plot(fit, "scatterplot", dim.1 = 0), "positions from 1 to 9")
  expect_refusal(plot(fit, "scores", group = 1:2), "each of the 60 rows")
  expect_refusal(plot(fit, "mse", group = 1:60), "takes no `group`")
})

test_that("groups keep their levels' order and their name, and numbers get a colour scale", {
  pdf(NULL)
  on.exit(dev.off())
  study <- cbind(markers, arm = factor(rep(c("z", "a", NA), 20), c("z", "unused", "a")), day = c(NA, 1:59))
  by_arm <- plot(fit, "scores", k = 2, group = study$arm)
  expect_identical(by_arm$box_labels, c("z (n = 20)", "a (n = 20)", "Missing (n = 20)"))
  expect_identical(by_arm$titles[1], "arm")
  expect_equal(by_arm$boxes[1:2, 3], as.vector(tapply(fit$code[, 2], droplevels(study$arm), median)))
  by_day <- biplot(fit, data = study, group = "day")$groups
  expect_length(by_day$labels, 0)
  expect_equal(by_day$values, study$day)
  expect_equal(diff(par("usr"))[c(1, 3)] / par("pin"), rep(xinch(1), 2))
})

test_that("a marker on a log scale gets a log axis, in its own units", {
  pdf(NULL)
  on.exit(dev.off())
  raw <- exp(6 * markers)
  plot(fsdam(raw, 2, transformation = c(Y1 = "log", Y2 = "none")), "scatterplot", xlim = c(1, 1000))
  expect_identical(par("xlog", "ylog"), list(xlog = TRUE, ylog = FALSE))
  expect_equal(par("usr")[1:2], c(0, 3))
})

test_that("the map of covariates has the adjusted share of each component's rank variance", {
  pdf(NULL)
  on.exit(dev.off())
  study <- cbind(markers, plate = cut(fit$code[, 2], 3), drift = markers$Y1 + sin(1:60))
  map <- plot(fit, "covariates", data = study, variables = c("plate", "drift"))
  share <- function(j, term) summary(lm(rank(fit$code[, j]) ~ term))$adj.r.squared
  expect_equal(c(map$shares[1, 2], map$shares[2, 1]), c(share(2, study$plate), share(1, rank(study$drift))))
  expect_refusal(plot(fit, "covariates"), "`data` has no column")
})

test_that("the curves of a wide panel fill one page, and a far cell is marked at the axis's end", {
  wide <- do.call(cbind, lapply(1:4, function(j) markers + 0.2 * sin(j * matrix(1:540, 60)^2)))
  names(wide) <- paste0("M", 1:36)
  wide$M1[4] <- 512
  found <- fsdam(wide, 1)
  dir.create(folder <- tempfile())
  pdf(file.path(folder, "%d.pdf"), onefile = FALSE)
  on.exit(dev.off())
  expect_length(plot(found, "decoder.func")$names, 16)
  expect_length(dir(folder), 1)
  drawn <- plot(found, "decoder.func", variables = "M1")
  expect_identical(which(drawn$key[drawn$marks + 1] == "Off the axis"), 4L)
  expect_lte(drawn$values[4], drawn$axes[[1]]$limits[2])
})

test_that("cross-validation is drawn from no component, and a cap is not called a choice", {
  cv <- fsdam_cv(fit, max_components = 1, n_repeats = 1, seed = 1, n_jobs = 1)
  pdf(file <- tempfile(), compress = FALSE, useKerning = FALSE)
  plot(cv)
  expect_true(par("usr")[1] < 0 && par("usr")[4] > cv$null_error)
  dev.off()
  expect_match(readLines(file, warn = FALSE), "Still falling", all = FALSE, useBytes = TRUE)
})

test_that("a diagnosis is drawn with its rows' names, also after subsetting", {
  pdf(NULL)
  on.exit(dev.off())
  found <- fsdam_diagnose(fit, `rownames<-`(with_gaps(markers), paste0("id", 1:60)))
  drawn <- plot(found[-1, ], n_rows = 3)
  expect_identical(drawn$names[-1], rownames(found)[-1][order(-found$distance[-1])[1:3]])
  expect_match(plot(found[5, ])$details[2], "7 measured, 2 missing")
  expect_refusal(plot(found[1:2]), "`x` must come from `fsdam_diagnose")
})
