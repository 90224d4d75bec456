two_factors <- function(n = 400) {
  set.seed(1)
  z <- matrix(rnorm(2 * n), n) %*% rbind(c(1, 0.4), c(0, 0.9))
  weights <- cbind(c(0.9, 0.8, 0.7, 0.6, 0, 0, 0), c(0, 0, 0, 0.3, 0.8, 0.7, -0.6))
  as.data.frame(tcrossprod(z, weights) + rnorm(7 * n, sd = 0.5))
}

test_that("with straight curves the loadings and uniquenesses are factanal's", {
  rows <- two_factors()
  fit <- monotone_factors(rows, 2, flexibility = 0, transformation = "none")
  theirs <- factanal(rows, 2)
  expect_s3_class(loadings(fit), "loadings")
  expect_lt(max(abs(unclass(loadings(fit)) - unclass(loadings(theirs)))), 0.02)
  expect_lt(max(abs(fit$uniquenesses - theirs$uniquenesses)), 0.02)
  expect_output(print(loadings(fit)), "Cumulative Var")
})

test_that("a fit prints, tidies and is saved with its loadings", {
  rows <- exp(two_factors())
  fit <- monotone_factors(rows, rotation = "oblimin")
  expect_output(print(fit), "parallel analysis.*2 factors.*Loadings.*uniqueness.*Factor correlations")
  expect_equal(fit$factor_correlations[1, 2], 0.45, tolerance = 0.3)
  expect_equal(tidy(fit, "loadings")$value, as.vector(t(unclass(fit$loadings))))
  expect_equal(as.matrix(summary(fit)$loadings), fit$loadings[, ])
  expect_equal(glance(fit)$method, "monotone_factors")
  loaded <- fsdam_load(fsdam_save(fit, tempfile()))
  expect_identical(loadings(loaded), loadings(fit))
  expect_equal(predict(loaded, rows), fit$code)
  expect_equal(dim(loadings(update(fit, n_components = 1))), c(7, 1))
})

test_that("a pair of flexibilities is for the curves and the links", {
  rows <- two_factors()
  theirs <- unclass(loadings(factanal(rows, 2)))
  rows[c(1, 5)] <- exp(rows[c(1, 5)])
  error <- function(pair) {
    max(abs(coef(monotone_factors(rows, 2, flexibility = pair, transformation = "none")) - theirs))
  }
  expect_lt(error(c(0, 1)), error(0) / 2)
  expect_refusal(monotone_factors(rows, flexibility = 1:3), "`flexibility`.*one for the curves and one for the links")
})

test_that("bad arguments and too many factors are named", {
  expect_error(monotone_factors(two_factors(), rotation = "promax"), "`rotation` must be", class = "fsdam_input_error")
  expect_warning(monotone_factors(two_factors(), 4), "at most 3 factor.*`n_components`", class = "fsdam_warning")
})

test_that("a recipe step can fit factors", {
  skip_if_not_installed("recipes")
  rows <- two_factors()
  options <- list(rotation = "oblimin")
  step <- step_fsdam(recipes::recipe(~., rows), recipes::all_numeric(), num_comp = 2, options = options, joint = TRUE)
  prepared <- recipes::prep(step)
  fit <- monotone_factors(rows, 2, "oblimin")
  expect_equal(as.matrix(recipes::bake(prepared, rows)), fit$code, ignore_attr = TRUE)
  expect_equal(tidy(prepared, number = 1)$value, as.vector(fit$loadings))
})
