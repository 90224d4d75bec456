test_that("every kind of table gives the plain result and is not changed", {
  skip_if_not_installed("data.table")
  skip_if_not_installed("bit64")
  plain <- with_gaps(cbind(round(100 * markers[1:3]), high = as.double(markers$Y9 > 0)))
  plain$high[4] <- NA
  typed <- data.frame(Y1 = as.integer(plain$Y1), Y2 = bit64::as.integer64(plain$Y2), Y3 = 0, high = plain$high > 0)
  typed$Y3 <- matrix(plain$Y3)
  expected <- fsdam(plain, 2)
  forms <- list(
    typed, tibble::as_tibble(plain), data.table::as.data.table(plain), as.matrix(plain), sapply(plain, as.integer),
    unname(as.matrix(plain))
  )
  for (form in forms) {
    before <- serialize(form, NULL)
    found <- fsdam(form, 2)
    filled <- predict(found, type = "imputed")
    expect_identical(found$code, expected$code)
    expect_identical(class(filled), class(form))
    expect_equal(as.matrix(filled), as.matrix(predict(expected, type = "imputed")), ignore_attr = TRUE)
    expect_identical(serialize(form, NULL), before)
  }
  expect_equal(fsdam(scale(plain), 2)$code, expected$code)
})

test_that("unusable columns are named, with positions from 1", {
  mixed <- cbind(markers, id = "p1", day = as.Date("2020-01-01"), arm = factor(1:2), ifn = c("3", "about 3"))
  expect_refusal(fsdam(mixed), "\"id\" holds text.*\"day\" holds dates.*\"arm\" holds a factor.*\"about 3\"")
  expect_refusal(fsdam(as.matrix(mixed)), "\"id\" holds text")
  logged <- markers
  logged$Y2[7] <- log(0)
  expect_refusal(fsdam(logged), "-inf in column \"Y2\", row 7")
  expect_refusal(fsdam(cbind(markers, markers[1])), "more than one column named \"Y1\"")
  expect_refusal(fsdam(markers[1:2, ]), "at least 3")
  expect_refusal(fsdam(markers$Y1), "a data frame or a matrix")
})

test_that("a constant column gives an R warning and is rebuilt", {
  expect_warning(flat <- fsdam(cbind(markers, k = c(5, NA)), 3), "\"k\"", class = "fsdam_warning")
  expect_identical(flat$mse, fit$mse)
  expect_identical(unique(fitted(flat)[, "k"]), 5)
  expect_identical(summary(flat)$variables["k", "cluster"], NA_character_)
})

test_that("a spreadsheet's empty rows and trailing column are passed over", {
  sheet <- cbind(rbind(markers, NA, NA), X = NA)
  expect_warning(found <- fsdam(sheet, 3), "left out of the fit: \"X\"", class = "fsdam_warning")
  expect_equal(unname(found$code), unname(rbind(fit$code, NA, NA)))
})

test_that("names are kept as typed", {
  odd <- setNames(markers[1:5], c("", "a b", "IFN-\u03b3", "$x", "state"))
  found <- fsdam(odd, 2)
  expect_identical(rownames(summary(found)$correlations), names(odd))
  expect_identical(predict(found, rev(odd)), found$code)
})

test_that("bad weights are refused", {
  for (bad in list(c(-1, rep(1, 59)), c(NA, rep(1L, 59)), rep(0, 60), 1, factor(1:60))) {
    expect_refusal(fsdam(markers, weights = bad), "`weights`")
  }
})

test_that("SPSS's missing codes are missing", {
  skip_if_not_installed("haven")
  holed <- with_gaps(markers)
  coded <- holed
  coded$Y1 <- haven::labelled_spss(replace(holed$Y1, is.na(holed$Y1), -99), na_values = -99, label = "IgG")
  coded$Y2 <- haven::labelled_spss(replace(holed$Y2, is.na(holed$Y2), 999), na_range = c(900, Inf))
  found <- fsdam(coded, 2)
  expected <- fsdam(holed, 2)
  expect_identical(found$code, expected$code)
  filled <- predict(found, type = "imputed")
  expect_identical(filled$Y1, structure(predict(expected, type = "imputed")$Y1, label = "IgG"))
  codes <- haven::labelled_spss(c(9, rep(1, 59)), na_values = 9)
  expect_refusal(fsdam(markers, weights = codes), "`weights`.*row 1")
  expect_refusal(fsdam_bootstrap(fit, strata = codes), "`strata` is missing in row 1")
})

test_that("a known marker may come as text, and is imputed as numbers", {
  holed <- with_gaps(round(markers, 6))
  expected <- predict(fit, holed, "imputed")
  text <- holed
  text[] <- lapply(holed, as.character)
  text$Y2 <- factor(text$Y2)
  expect_equal(predict(fit, cbind(id = "007", text), "imputed"), cbind(id = "007", expected))
  expect_equal(predict(fit, as.matrix(text), "imputed"), as.matrix(expected))
  expect_refusal(fsdam(text), "\"Y1\" holds text, all of it numbers")
  for (rows in list(integer(), 1)) expect_equal(predict(fit, text[rows, ], "imputed"), expected[rows, ])
})

test_that("a table with nothing to impute comes back as it was", {
  for (whole in list(markers, as.matrix(markers), cbind(markers, id = 1, id = 2))) {
    expect_identical(predict(fit, whole, "imputed"), whole)
  }
})

test_that("the published recipe refuses censored text and ordered factors", {
  expect_refusal(fsdam(cbind(markers, il6 = c("3", "\u2264 0.5")), method = "published"), "censored.*\"il6\"")
  expect_refusal(fsdam(cbind(markers, grade = ordered(1:3)), method = "published"), "ordered.*\"grade\"")
})

test_that("labels go to the engine as codes, and come back in their own type and place", {
  grade <- ordered(c("high", NA, "low"), c("low", "mid", "high"))
  rows <- data.frame(id = 1:3, grade = grade, site = addNA(factor(c("b", NA, "a"))), note = c("x", NA, "x"))
  wanted <- c("note", "site", "grade")
  sent <- as_table(rows, "data", NULL, wanted)
  expect_identical(sent$values, cbind(c(2, NA, 0), c(1, NA, 0), c(0, NA, 0)))
  changes <- list(places = 0:2, values = sent$values, codings = stats::setNames(sent$codings, 0:2))
  blank <- replace(rows, wanted, NA)
  expect_identical(with_changes(blank, changes, wanted), transform(rows, site = factor(c("b", NA, "a"))))
})
