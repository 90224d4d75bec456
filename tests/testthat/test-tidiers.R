test_that("the tidiers have broom's forms for prcomp()", {
  scores <- tidy(fit)
  expect_named(scores, c("row", "PC", "value"))
  expect_identical(scores$value[scores$row == 2], unname(fit$code[2, ]))
  expect_identical(subset(tidy(fit, "rotation"), column == "Y9" & PC == 3)$value, fit$correlations["Y9", "C3"])
  pcs <- tidy(fit, "eigenvalues")
  expect_named(pcs, c("PC", "std.dev", "percent", "cumulative"))
  expect_equal(pcs$std.dev^2 / 9, pcs$percent)
  expect_identical(glance(fit)$mse, fit$mse[3])
  added <- c(paste0(".fittedPC", 1:3), ".distance", ".outlying")
  expect_named(augment(fit, cbind(markers, arm = "a")), c(".rownames", names(markers), "arm", added))
  expect_equal(augment(fit, newdata = markers[5:6, ])$.fittedPC2, fit$code[5:6, 2])
  expect_identical(augment(fit, exp(markers))$.fittedPC1, unname(fit$code[, 1]))
  expect_refusal(augment(fit, markers[60:1, ]), "in their order")
  visits <- `rownames<-`(as.matrix(markers[1:2, ]), c("1", "1"))
  expect_identical(augment(fit, newdata = visits)$.rownames, c("1", "1"))
  expect_refusal(augment(fit, markers[1:5, 1:2]), "`newdata`")
})

test_that("augment() refuses reordered rows, whatever the columns", {
  swapped <- c(2, 1, 3:60)
  tables <- list(
    constant = cbind(markers, lot = 1), tied = cbind(markers, high = rep(0:1, each = 30)),
    unnamed = unname(as.matrix(markers)), holed = with_gaps(markers)
  )
  for (table in tables) {
    own <- suppressWarnings(fsdam(table, 1))
    for (data in list(table, exp(table), data.frame(arm = "a", table))) {
      expect_identical(augment(own, data)$.fittedPC1, unname(own$code[, 1]))
      expect_refusal(augment(own, `rownames<-`(data[swapped, ], NULL)), "in their order")
    }
  }
  outcomes <- data.frame(arm = rep(1:2, 30), age = 1:60)
  expect_identical(augment(fit, outcomes)$.fittedPC1, unname(fit$code[, 1]))
  expect_refusal(augment(fit, outcomes[swapped, ]), "in their order")
  floored <- fsdam(pmax(as.matrix(markers), 0), 1)
  expect_identical(augment(floored, with_gaps(markers))$.fittedPC1, unname(floored$code[, 1]))
})
