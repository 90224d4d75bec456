skip_if_not_installed("recipes")
skip_if_not_installed("rsample")

study <- cbind(with_gaps(markers), outcome = markers$Y1 + markers$Y9)
with_step <- function(..., data = study) {
  step_fsdam(recipes::recipe(outcome ~ ., data), recipes::all_numeric_predictors(), ...)
}

test_that("each resample is scored by a fit to its analysis rows alone", {
  set.seed(1)
  for (split in rsample::vfold_cv(study, 3)$splits) {
    prepared <- recipes::prep(with_step(num_comp = 3), rsample::analysis(split))
    baked <- recipes::bake(prepared, rsample::assessment(split))
    expect_named(baked, c("outcome", "C1", "C2", "C3"))
    direct <- predict(fsdam(rsample::analysis(split)[1:9], 3), rsample::assessment(split))
    expect_equal(as.matrix(baked[-1]), direct, ignore_attr = TRUE)
    expect_null(prepared$steps[[1]]$res$data)
  }
})

test_that("the step is tidy, tunable and printable, and names its package", {
  step <- with_step(num_comp = 2, options = list(direction = "increasing"), keep_original_cols = TRUE, prefix = "N")
  prepared <- recipes::prep(step)
  expect_identical(tidy(step, 1)$value, NA_real_)
  expect_identical(tidy(prepared, 1)$component, rep(c("N1", "N2"), each = 9))
  expect_length(tidy(prepared, 1, type = "variance")$value, 4)
  expect_named(recipes::bake(prepared, study), c(names(study), "N1", "N2"))
  expect_identical(generics::tunable(step)$name, "num_comp")
  expect_true("fsdamr" %in% generics::required_pkgs(step))
  expect_match(paste(capture_messages(capture_output(print(prepared))), collapse = ""), "Monotone nonlinear")
})

test_that("the number of components gives way to the data", {
  expect_length(recipes::bake(recipes::prep(with_step(num_comp = 20)), NULL), 10)
  expect_named(recipes::bake(recipes::prep(with_step(num_comp = 0)), NULL), names(study))
  expect_refusal(with_step(options = list(opt_numCode = 3)), "sets `opt_numCode` itself")
})

test_that("frequency weights give the result of repeated rows", {
  times <- rep(c(0, 1, 2, 9), 15)
  prepared <- function(data) recipes::prep(with_step(num_comp = 2, data = data))
  counted <- function(times) cbind(study, times = recipes::frequency_weights(times))
  baked <- recipes::bake(prepared(counted(times)), counted(times))
  expect_identical(baked[c("C1", "C2")], recipes::bake(prepared(study[rep(1:60, times), ]), study)[c("C1", "C2")])
  expect_error(prepared(counted(replace(times, 7, NA))), "weight of row 7 is missing")
  expect_error(prepared(counted(times * 1e6)), "180,000,000 rows")
})
