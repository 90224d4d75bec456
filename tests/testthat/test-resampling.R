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

test_that("a statistic is called back with each replicate's rows, weights and normal scores", {
  weighted <- fsdam(markers, 2, weights = 1:60)
  outcome <- markers[[1]] + sin(1:60)
  slopes <- function(rows, weights, scores) c(coef(lm(outcome[rows] ~ ., scores, weights = weights)), sum(weights))
  boot <- fsdam_bootstrap(weighted, 6, statistic = slopes, n_jobs = 2, seed = 1)
  expect_identical(rownames(boot$statistic), c("(Intercept)", "C1", "C2", "4"))
  main <- slopes(1:60, 1:60, as.data.frame(predict(weighted, type = "normal")))
  expect_equal(boot$statistic$estimate, unname(main))
  expect_equal(boot$statistic_replicates[["4"]], drop(boot$counts %*% 1:60))
  expect_output(print(boot), "Statistic")
  unnamed <- fsdam_bootstrap(fit, 3, statistic = function(rows, ...) mean(rows), seed = 1)$statistic
  expect_identical(list(rownames(unnamed), unnamed$estimate), list("1", 30.5))
})

test_that("a statistic can ask for the drawn clusters' own labels, and for the replicate's model", {
  id <- rep(1:20, 3)
  asking <- function(rows, weights, scores, model, clusters) {
    c(
      clusters = length(unique(clusters)), largest = max(table(clusters)), people = length(unique(id[rows])),
      gap = max(abs(predict(model, markers[rows, ], "normal") - as.matrix(scores))),
      first = predict(model, cbind(rev(markers), visit = 2))[[1, "C1"]]
    )
  }
  boot <- fsdam_bootstrap(fit, 40, clusters = id, statistic = asking, seed = 1)
  found <- boot$statistic_replicates
  expect_true(all(found$clusters == 20 & found$largest == 3 & found$people < 20 & found$gap < 1e-4))
  expect_equal(found$first, boot$scores[, 1, "C1"], tolerance = 1e-4)
})

test_that("a statistic's errors are counted in replicates, and stop the call on the fit", {
  frail <- function(rows, ...) if (1 %in% rows) c(a = 1, b = if (2 %in% rows) 2 else NA) else stop("no cases")
  expect_warning(boot <- fsdam_bootstrap(fit, 12, statistic = frail, seed = 1), "failed in .* no cases")
  absent <- boot$counts[, 1:2] == 0
  expect_identical(boot$statistic$failed, c(sum(absent[, 1]), sum(absent[, 1] | absent[, 2])))
  expect_refusal(fsdam_bootstrap(fit, statistic = function(...) stop("a typo")), "`statistic` stopped: a typo")
  expect_refusal(fsdam_bootstrap(fit, statistic = function(...) "text"), "numbers, not a character")
  expect_refusal(fsdam_bootstrap(fit, statistic = "mean"), "must be a function")
})

test_that("cross-validation can answer 0, takes clusters, and says when its cap was too low", {
  set.seed(1)
  noise <- fsdam_cv(matrix(rnorm(200), 40)[rep(1:40, 2), ], clusters = rep(1:40, 2), n_repeats = 1, seed = 1)
  expect_identical(c(noise$n_components, noise$n_advised), c(0L, 0L))
  capped <- fsdam_cv(markers, 1, n_repeats = 1, seed = 1)
  expect_true(capped$still_falling)
  expect_output(print(capped), "`max_components`")
})
