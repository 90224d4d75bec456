test_that("the bootstrap prints, follows set.seed(), and adds to the summary", {
  set.seed(1)
  boot <- fsdam_bootstrap(fit, 10, clusters = factor(rep(1:20, 3)))
  expect_identical(dim(boot$scores), c(10L, 60L, 3L))
  expect_identical(boot$counts[, 1:20], boot$counts[, 21:40])
  expect_output(print(boot), "10 replicates, with 95% intervals")
  expect_identical(summary(fit, boot)$components$swapped, boot$components$swapped)
  set.seed(1)
  expect_identical(fsdam_bootstrap(fit, 10, clusters = rep(1:20, 3)), boot)
  expect_refusal(fsdam_bootstrap(fit, 1e9), "`n_boot` must be a whole number from 2 to 100,000")
  expect_refusal(fsdam_bootstrap(fit, strata = c(1, NA, rep(1, 58))), "`strata` is missing in row 2")
})

test_that("the replicates' scores carry the names of the rows that were given", {
  expect_identical(colnames(fsdam_bootstrap(fit, 2, data = markers[60:1, ])$scores), as.character(60:1))
})

test_that("a weighted fit brings its weights, and a loaded one asks for them", {
  weighted <- fsdam(markers, 1, weights = 1:60)
  loaded <- fsdam_load(fsdam_save(weighted, tempfile()))
  expect_refusal(fsdam_stability(loaded, data = markers), "Give the same `weights`")
  expect_identical(
    fsdam_stability(loaded, 2, data = markers, weights = 1:60, seed = 1), fsdam_stability(weighted, 2, seed = 1)
  )
})

test_that("cross-validation takes data or a fit, and names the lone marker", {
  cv <- fsdam_cv(fsdam_simulate(seed = 1)$data, 4, seed = 1)
  expect_identical(list(cv$n_components, cv$unpredicted, cv$n_advised), list(2L, "Y9", 3L))
  expect_identical(fsdam_cv(fit, 2, alphas = c(1, 9), n_repeats = 1, seed = 1)$errors$alpha, c(1, 1, 9, 9))
  expect_refusal(fsdam_cv(fit, 10), "`max_components` is 10")
})
