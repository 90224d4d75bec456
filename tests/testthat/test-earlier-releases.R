# Never regenerate these fixtures: they stand for what users have saved.

fixture <- function(name) testthat::test_path("fixtures", name)

expect_opens_whole <- function(old) {
  pdf(NULL)
  on.exit(dev.off())
  rows <- head(old$data, 3)
  testthat::expect_output(print(old), "exact method")
  testthat::expect_identical(summary(old)$components$explained, old$explained)
  testthat::expect_identical(rownames(old$plan), rownames(coef(old)))
  testthat::expect_identical(old$plan$scale, unname(old$transformations))
  testthat::expect_equal(plot(old, "decoder.func", data = rows)$scores, unname(old$code[1:3, 1]))
  testthat::expect_equal(augment(old, newdata = rows)$.fittedPC2, unname(old$code[1:3, 2]))
  testthat::expect_equal(predict(fsdam_load(fsdam_save(old, tempfile())), rows), predict(old, rows))
}

test_that("what release 0.1.0 saved still opens", {
  old <- readRDS(fixture("v1.rds"))
  expected <- as.matrix(read.csv(fixture("v1-exact.csv")))
  for (model in list(old, fsdam_load(fixture("v1-exact.fsdam")))) {
    found <- lapply(c("code", "normal", "reconstruction"), function(type) predict(model, markers[1:5, ], type))
    expect_equal(do.call(cbind, found), expected, ignore_attr = TRUE)
  }
  expect_equal(predict(old), old$code)
  expect_identical(glance(old)$nobs, 60L)
  expect_opens_whole(old)
  expect_null(old$effects)
})

test_that("what release 0.2.0 saved still opens, and only a row with a far cell scores differently", {
  old <- readRDS(fixture("v2.rds"))
  expect_opens_whole(old)
  expect_warning(scores <- predict(old), "-999 in 3 cells of \"M4\"")
  expect_equal(scores[-10, ], old$code[-10, ])
  expect_gt(scores[10, "C2"], old$code[10, "C2"])
  expect_identical(old$plan["M0", "lower"], 8)
  expect_identical(old$effects$level[1:4], c("A", "B", "C", "D"))
  expect_no_match(capture_output(print(old)), "set aside")
  expect_identical(fsdam_load(fixture("v2-exact.fsdam"))$plan$scale, old$plan$scale)
})

test_that("an old fit's plan makes a new fit, and the old fit can be regressed", {
  old <- readRDS(fixture("v2.rds"))
  rows <- subset(old$data, is.na(M4) | M4 > 0)
  rules <- c("scale", "lower", "floor", "ceiling", "low_fence", "high_fence")
  expect_equal(fsdam(rows[rownames(old$plan)], 2, transformation = old$plan)$plan[rules], old$plan[rules])
  expect_gt(min(fsdam_regress(old, ~arm, rows)$agreement), 0.9)
})

test_that("recipes that earlier releases prepared still bake", {
  skip_if_not_installed("recipes")
  rows <- list(v1 = with_gaps(markers), v2 = read.csv(fixture("v2-rows.csv")))
  for (version in names(rows)) {
    prepared <- readRDS(fixture(paste0(version, "-recipe.rds")))
    expected <- read.csv(fixture(paste0(version, "-recipe.csv")))
    expect_equal(as.data.frame(recipes::bake(prepared, rows[[version]][1:10, ])), expected)
    expect_identical(unique(recipes::tidy(prepared, number = 1)$terms), rownames(prepared$steps[[1]]$res$plan))
  }
})
