# Never regenerate these files: they stand for what users have saved.
test_that("a recipe that version 1 prepared still bakes", {
  skip_if_not_installed("recipes")
  prepared <- readRDS(test_path("fixtures", "v1-recipe.rds"))
  expected <- read.csv(test_path("fixtures", "v1-recipe.csv"))
  expect_equal(as.data.frame(recipes::bake(prepared, with_gaps(markers)[1:10, ])), expected)
  expect_identical(unique(recipes::tidy(prepared, number = 1)$terms), names(markers))
})
