raw <- exp(3 * fsdam_simulate(n = 240, seed = 1)$data)

test_that("draws know the table's other columns, and go straight into mitools", {
  skip_if_not_installed("mitools")
  full <- cbind(raw, outcome = log(raw$Y7) + sin(1:240) / 2)
  holed <- full
  holed[1:140, c("Y6", "Y7", "Y8")] <- NA
  found <- fsdam(holed[names(raw)], 3)
  pooled <- function(tables) mitools::MIcombine(with(mitools::imputationList(tables), lm(outcome ~ log(Y7))))

  expect_message(completed <- fsdam_impute(found, holed, seed = 1), "conditional on \"outcome\"")
  expect_identical(completed[[20]][141:240, ], holed[141:240, ])
  variance <- vcov(pooled(completed))[2, 2]
  expect_lt(abs(coef(pooled(completed))[[2]] - 1), 2 * sqrt(variance))
  expect_gt(variance, vcov(lm(outcome ~ log(Y7), full))[2, 2])
  expect_identical(fsdam_impute(found, holed, seed = 1, given = "outcome"), completed)
  expect_lt(coef(pooled(fsdam_impute(found, holed, seed = 1, given = character())))[[2]], 0.7)
  expect_refusal(fsdam_impute(found, holed, given = "outcom"), "`given` names \"outcom\"")
})

test_that("a completed table's scores use its draws under a limit, also after cbind()", {
  floored <- transform(raw, Y1 = pmax(Y1, 4))
  found <- fsdam(floored, 1, lower = c(Y1 = 4))
  completed <- fsdam_impute(found, n_draws = 2, seed = 1)
  expect_identical(completed[[1]]$Y1 < 4, raw$Y1 <= 4)
  scores <- sapply(completed, function(table) predict(found, cbind(table, arm = "a")))
  expect_identical(scores[, 1] != scores[, 2], raw$Y1 <= 4)
})
