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

test_that("participants' means are saved only when that is asked for", {
  paired <- fsdam(cbind(markers, id = paste0("p", 1:20)), 1, adjust = "id")
  expect_refusal(fsdam_save(paired, file <- tempfile()), "\"id\".*`include_groups = TRUE`")
  expect_false(file.exists(file))
  expect_identical(fsdam_load(fsdam_save(paired, file, include_groups = TRUE))$effects, paired$effects)
})
