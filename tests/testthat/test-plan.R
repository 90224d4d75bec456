panel <- exp(3 * fsdam_simulate(n = 240, seed = 1)$data[1:5])
panel$Y1 <- pmax(panel$Y1, 2)
panel$Y2[c(3, 8, 20)] <- c(-999, -999, -888)
panel$Y3[5] <- 1e5 * panel$Y3[5]
panel$Y4 <- panel$Y4^2 - 5
panel$Y5 <- cut(log(panel$Y5), 3, c("low", "mid", "high"), ordered_result = TRUE)
names(panel)[3] <- "IL-6 (pg/mL)"

planned <- function(...) suppressWarnings(fsdam(panel, 1, ...), classes = "fsdam_warning")
first <- planned()

test_that("the plan has each marker's rules, and counts the cells that they affect", {
  expect_warning(fsdam(panel, 1), "-999 in 2 cells.*\"Y2\"", class = "fsdam_warning")
  plan <- first$plan
  expect_identical(rownames(plan), names(panel))
  expect_identical(list(plan$floor[1], plan$n_floor[1]), list(2, sum(panel$Y1 == 2)))
  expect_identical(list(plan$codes[2], plan$n_codes[2]), list("-999 -888", 3L))
  expect_identical(plan$n_far[3], sum(panel[[3]] > plan$high_fence[3] | panel[[3]] < plan$low_fence[3]))
  expect_identical(plan$scale[c(1, 5)], c("log", "ordinal"))
})

test_that("a plan prints a line for each marker, without the rules that none has", {
  lines <- capture.output(first$plan)
  expect_length(lines, 6)
  expect_match(lines[1], "scale +floor +low_fence")
  expect_no_match(lines, "NA|upper|n_ceiling")
  expect_output(print(first$plan["upper"]), "upper")
})

test_that("a plan gives the same fit, also after a CSV file", {
  write.csv(first$plan, file <- tempfile())
  fast <- if (requireNamespace("data.table", quietly = TRUE)) list(data.table::fread(file))
  for (plan in c(list(first$plan, first$plan[5:1, ], read.csv(file), read.csv(file, row.names = 1)), fast)) {
    again <- planned(transformation = plan)
    expect_equal(again$code, first$code)
    expect_equal(again$plan, first$plan)
  }
})

test_that("an edited plan is taken as it is, and an empty entry is no rule", {
  plan <- first$plan
  plan["Y1", c("scale", "floor")] <- list("log(x + 1)", NA)
  plan["Y2", c("scale", "codes")] <- c("none", "-999")
  plan[3, "high_fence"] <- NA
  edited <- planned(transformation = plan)
  rules <- !startsWith(names(plan), "n_")
  expect_identical(edited$plan[rules], plan[rules])
  expect_identical(c(edited$plan$n_floor[1], edited$plan$n_codes[2]), c(0L, 2L))
  expect_identical(planned(transformation = edited$transformations)$transformations, edited$transformations)
})

test_that("a table that is no plan is refused with the cause", {
  expect_refusal(planned(transformation = panel), "no plan")
  expect_refusal(planned(transformation = transform(first$plan, floor = "low")), "`floor` for \"Y1\" must be a number")
  expect_refusal(planned(transformation = cbind(first$plan, flor = 1)), "\"flor\"")
})
