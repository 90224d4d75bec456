test_that("new data is matched by name, in any number of rows", {
  expect_identical(predict(fit, cbind(id = "x", rev(markers))), fit$code)
  expect_equal(predict(fit, unlist(markers[4, ])), fit$code[4, , drop = FALSE])
  expect_identical(dim(predict(fit, markers[0, ])), c(0L, 3L))
  expect_identical(dim(predict(fit, markers[1, ], n_components = 1)), c(1L, 1L))
  expect_refusal(predict(fit, markers[-2]), "`newdata` lacks.*\"Y2\"")
  expect_refusal(predict(fit, new_data = markers), "Unknown argument: `new_data`")
  expect_refusal(predict(fit, type = "scores"), "\"code\", \"normal\"")
})

test_that("the types agree with one another", {
  expect_equal(fitted(fit, 2) + residuals(fit, 2), as.matrix(markers))
  expect_identical(predict(fit, type = "reconstruction"), fit$prediction[[3]])
  expect_equal(predict(fit, type = "normal"), qnorm(apply(fit$code, 2, rank) / 61))
})

test_that("incomplete rows keep their places and names", {
  holed <- with_gaps(markers)
  holed[11, ] <- NA
  rownames(holed) <- paste0("p", 1:60)
  found <- fsdam(holed, 3)
  expect_identical(which(is.na(found$code[, 1])), c(p11 = 11L))
  expect_identical(nobs(found), 59L)
  expect_false(any(is.nan(found$code)))
  filled <- predict(found, cbind(site = "A", holed), "imputed")
  expect_false(anyNA(filled))
  expect_identical(replace(filled[-1], is.na(holed), NA), holed)
  expect_output(print(summary(found)), "13 missing cells in 4 rows")
})
