raw <- exp(3 * fsdam_simulate(n = 240, seed = 1)$data)
plate <- rep(c("A", "B", "C", "D"), 60)
study <- cbind(raw * exp(outer(match(plate, unique(plate)), sin(1:9))), plate = plate)

test_that("a raw panel gets logs, and limits count the same however they are declared", {
  floored <- transform(raw, Y1 = pmax(Y1, 2))
  declared <- fsdam(floored, 2, lower = c(Y1 = 2))
  as_text <- transform(raw, Y1 = ifelse(Y1 <= 2, "<2", format(Y1, digits = 17)))
  expect_equal(fsdam(as_text, 2)$code, declared$code)
  expect_identical(declared$transformations[c(1, 9)], c(Y1 = "log", Y9 = "log"))
  expect_equal(summary(declared)$variables["Y1", "at_floor"], mean(raw$Y1 <= 2))
  expect_identical(predict(declared, type = "imputed")$Y1 < 2, raw$Y1 <= 2)
  expect_identical(fsdam(raw, 1, transformation = c(Y2 = "none"))$transformations[1:2], c(Y1 = "log", Y2 = "none"))
  expect_refusal(fsdam(raw, lower = 5, upper = 1), "`lower` must be below `upper`")
  expect_refusal(fsdam(markers, transformation = "log"), "log of \"Y1\", which has negative values")
  expect_refusal(fsdam(raw, opt_nEpochs = 2, lower = 1), "Only the exact method takes `lower`")
})

test_that("an ordered factor is ordinal, and is imputed as one of its levels", {
  graded <- transform(markers, Y1 = cut(Y1, 3, c("low", "mid", "high"), ordered_result = TRUE))
  holed <- graded
  holed$Y1[1:20] <- NA
  found <- fsdam_load(fsdam_save(fsdam(holed, 2), tempfile()))
  expect_identical(found$transformations[["Y1"]], "ordinal")
  filled <- predict(found, holed, "imputed")$Y1
  expect_identical(attributes(filled), attributes(graded$Y1))
  expect_gt(mean(filled[1:20] == graded$Y1[1:20]), 0.7)
})

test_that("plates are adjusted for, and a new one is refused until it is calibrated", {
  first <- fsdam(study[plate != "D", ], 2, adjust = "plate")
  expect_output(print(first), "Adjusted for plate \\(3 groups\\)")
  expect_refusal(predict(first, study), "not seen: \"D\".*`fsdam_calibrate\\(\\)`")
  calibrated <- fsdam_calibrate(first, study[plate == "D", ])
  expect_output(print(calibrated), "plate (4 groups)", fixed = TRUE)
  scores <- predict(calibrated, study)
  expect_equal(scores[plate != "D", ], first$code, ignore_attr = TRUE)
  expect_gt(min(diag(cor(scores, fsdam(raw, 2)$code))), 0.95)
  expect_lt(max(abs(tapply((residuals(first) / fitted(first))[, "Y2"], first$data$plate, mean))), 0.1)
})

test_that("a recipe step takes covariates and censored text", {
  skip_if_not_installed("recipes")
  rows <- transform(study, Y1 = ifelse(Y1 <= 20, "<20", format(Y1, digits = 17)))
  step <- step_fsdam(recipes::recipe(~., rows), recipes::all_predictors(),
    num_comp = 2, options = list(adjust = "plate")
  )
  baked <- recipes::bake(recipes::prep(step), rows)
  expect_named(baked, c("plate", "C1", "C2"))
  expect_equal(as.matrix(baked[-1]), fsdam(rows, 2, adjust = "plate")$code, ignore_attr = TRUE)
})

test_that("bridging samples give a new plate's shift, and a sicker cohort stays sicker", {
  old <- cbind(study, sample = 1:240)
  first <- fsdam(study, 1, adjust = "plate", transformation = "log")
  expect_identical(first$effects$level, c("A", "B", "C", "D"))
  expect_lt(max(abs(diff(as.matrix(first$effects[names(raw)])) - rep(sin(1:9), each = 3))), 0.4)
  expect_null(fit$effects)

  sickest <- order(-first$code[, 1])[1:60]
  later <- cbind(3 * raw[sickest, ], plate = "E", sample = c(sickest[1:15], 1001:1045))
  bridged <- fsdam_calibrate(first, later, reference = old, by = "sample")
  expect_identical(bridged$effects[1:4, ], first$effects)
  expect_equal(mean(predict(bridged, later)), mean(first$code[sickest, ]), tolerance = 0.1)
  expect_refusal(fsdam_calibrate(first, later, reference = old), "both `reference`.*and `by`")
  expect_refusal(fsdam_calibrate(first, later, reference = study, by = "sample"), "`reference` lacks.*\"sample\"")

  skip_if_not_installed("bit64")
  barcoded <- function(rows) transform(rows, sample = bit64::as.integer64("900719925474099300") + sample)
  expect_equal(fsdam_calibrate(first, barcoded(later), reference = barcoded(old), by = "sample"), bridged)
})

test_that("a typo is listed, a mixed-up sample is flagged, and gaps show in the standard errors", {
  spoilt <- raw
  spoilt$Y3[5] <- 1e5 * raw$Y3[5]
  spoilt[7, c("Y1", "Y4", "Y6")] <- c(1, 6, 1)
  spoilt[9, -1] <- NA
  found <- fsdam(spoilt, 3)
  diagnosis <- fsdam_diagnose(found)
  expect_identical(diagnosis$wild_markers[5], "Y3")
  expect_true(diagnosis$outlying[7])
  expect_identical(diagnosis$measured[c(5, 9)], c(9L, 1L))
  expect_identical(augment(found)$.outlying, diagnosis$outlying)
  expect_identical(which(predict(found, type = "se")[, 2] > 0), 9L)
  cell <- subset(fsdam_diagnose(found, cells = TRUE), row == 5)
  expect_identical(list(cell$marker, cell$value), list("Y3", spoilt$Y3[5]))
  expect_lt(abs(log(cell$expected / raw$Y3[5])), 0.5)
  expect_named(fsdam_diagnose(found, raw[1, ], cells = TRUE), c("row", "marker", "value", "expected", "reason"))
})

test_that("words for a limit are censored, and limits by row are refused with the remedy", {
  worded <- transform(raw, Y1 = ifelse(Y1 <= 2, "<LOD", format(Y1, digits = 17)))
  scores <- function(rows) fsdam(rows, 1, lower = c(Y1 = 2))$code
  expect_equal(scores(worded), scores(transform(raw, Y1 = pmax(Y1, 2))))
  for (limits in list(rep(2, 240), raw)) expect_refusal(fsdam(raw, lower = limits), "paste0\\(\"<\", limit\\)")
})

test_that("a value for every marker in order passes over the covariates", {
  study <- cbind(plate = rep(c("A", "B"), 75), iris[1:3])
  in_order <- fsdam(study, 2, adjust = "plate", lower = c(4.5, 2.4, 1.2), direction = c(1, -1, 1))
  by_name <- fsdam(
    study, 2,
    adjust = "plate", lower = c(Sepal.Length = 4.5, Sepal.Width = 2.4, Petal.Length = 1.2),
    direction = c(Sepal.Length = 1, Sepal.Width = -1, Petal.Length = 1)
  )
  expect_identical(in_order$code, by_name$code)
})
