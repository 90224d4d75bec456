test_that("a saved model holds no rows and scores the same", {
  file <- fsdam_save(fit, tempfile())
  loaded <- fsdam_load(file)
  expect_null(loaded$data)
  expect_identical(predict(loaded, markers), fit$code)
  expect_identical(summary(loaded), summary(fit))
  expect_refusal(fitted(loaded), "holds no rows")
  writeBin(readBin(file, "raw", 2000), file)
  expect_refusal(fsdam_load(file), "truncated or damaged")
  expect_refusal(fsdam_save(fit, file.path(file, "inside")), "a folder that exists")
})

# Never regenerate these files: they stand for what users have saved.
test_that("what version 1 saved still opens", {
  old <- readRDS(test_path("fixtures", "v1.rds"))
  expected <- as.matrix(read.csv(test_path("fixtures", "v1-exact.csv")))
  for (model in list(old, fsdam_load(test_path("fixtures", "v1-exact.fsdam")))) {
    found <- lapply(c("code", "normal", "reconstruction"), function(type) predict(model, markers[1:5, ], type))
    expect_equal(do.call(cbind, found), expected, ignore_attr = TRUE)
    expect_output(print(summary(model)), "exact method")
  }
  expect_equal(predict(old), old$code)
  expect_identical(glance(old)$nobs, 60L)
})
