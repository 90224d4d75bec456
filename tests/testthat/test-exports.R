# Tables as laboratories and spreadsheets write them.

set.seed(1)
latent <- rnorm(300)
panel <- as.data.frame(round(exp(3 + latent + matrix(rnorm(1800, sd = 0.4), 300)), 2))
names(panel) <- paste0("M", 1:6)
clean <- fsdam(panel, 1)
low <- panel$M1 < 10

with_first <- function(values, ...) fsdam(replace(panel, "M1", list(values)), 1, ...)

expect_data_warning <- function(object, message) {
  testthat::expect_warning({{ object }}, message, class = "fsdam_warning")
}

test_that("a true extreme scores above every milder value", {
  rising <- transform(panel[rep(1, 6), ], M1 = 10^(1:6))
  expect_true(all(diff(suppressWarnings(predict(clean, rising))) > 0))
})

test_that("the few positives of a titre count", {
  titre <- ifelse(latent > quantile(latent, 0.94), 40 * 2^(1:4), 0)
  scores <- predict(with_first(titre), transform(panel[c(1, 1), ], M1 = c(0, 640)))
  expect_gt(diff(scores), 0.2)
})

test_that("six blanks are all flagged, and leave the other rows' scores", {
  blanks <- panel
  blanks[1:6, ] <- panel[1:6, ] / 1000
  found <- fsdam(blanks, 1)
  expect_identical(which(fsdam_diagnose(found)$outlying), 1:6)
  expect_gt(cor(found$code[-(1:6)], clean$code[-(1:6)]), 0.999)
})

test_that("codes are missing, also beside a typo, and a Ct of 99 that other markers predict is a ceiling", {
  values <- replace(round(10 + 2 * latent + sin(1:300), 1), 30, 700)
  expect_data_warning(coded <- with_first(replace(values, 1:27, 997:999)), "997 in 9 cells.*\"M1\".*`fit\\$plan`")
  expect_equal(coded$code, with_first(replace(values, 1:27, NA))$code)
  expect_identical(subset(suppressWarnings(fsdam_diagnose(coded, cells = TRUE)), marker == "M1")$row, c(1:27, 30L))

  plan <- with_first(ifelse(latent < -1, 99, round(30 - 3 * latent + sin(1:300), 1)))$plan
  expect_identical(list(plan$ceiling[1], plan$n_ceiling[1], plan$n_codes[1]), list(99, sum(latent < -1), 0L))
})

test_that("every spelling of a non-detect is censored alike", {
  expected <- with_first(replace(panel$M1, low, "<10"))$code
  spelt <- function(...) replace(panel$M1, low, rep_len(c(...), sum(low)))
  expect_equal(with_first(spelt("5", "<10"))$code, expected)
  words <- spelt("<LOD", "< LLOQ", "blq", "BDL", "OOR <")
  expect_equal(with_first(words, lower = c(M1 = 10))$code, expected)
  expect_equal(with_first(words)$code, with_first(spelt(paste0("<", min(panel$M1[!low]))))$code)
  capped <- function(text) with_first(ifelse(panel$M1 > 100, text, panel$M1), upper = c(M1 = 100))$code
  expect_equal(capped(c(">ULOQ", "OOR >")), capped(">100"))
})

test_that("detects at the limit are measured, where non-detects stand under it", {
  whole <- round(panel$M1)
  expect_gt(sum(whole == 10), 0)
  found <- with_first(replace(whole, whole < 10, 10 / sqrt(2)), lower = c(M1 = 10))
  expect_identical(found$plan$n_floor[1], sum(whole < 10))
})

test_that("Bio-Plex's stars and decimal commas are read, and what is ambiguous is refused", {
  starred <- with_first(replace(panel$M1, 1:3, c("*3.42", "***", "---")))
  expect_equal(starred$code, with_first(replace(panel$M1, 1:3, c(3.42, NA, NA)))$code)
  censored <- replace(panel, "M1", list(replace(panel$M1, low, "<9.5")))
  write.csv2(transform(censored, M1 = chartr(".", ",", M1)), file <- tempfile(), row.names = FALSE)
  expect_equal(fsdam(read.csv2(file), 1)$code, fsdam(censored, 1)$code)
  expect_refusal(with_first(c("<1,000", "2,500", "12,250")), "decimals or thousands")
  expect_refusal(with_first(replace(panel$M1, 3, "ND")), "\"ND\".*\"<LOD\".*`NA`")
})

test_that("labels that differ in case or spaces are one plate, and one subject", {
  shifted <- panel * c(1, 3)
  adjusted <- function(plate) fsdam(cbind(shifted, plate), 1, adjust = "plate")
  sloppy <- adjusted(factor(c("Plate A", "Plate B", "Plate A ", "plate b")))
  expect_identical(nrow(sloppy$effects), 2L)
  expect_equal(sloppy$code, adjusted(c("Plate A", "Plate B"))$code)
  visits <- cbind(panel, id = paste0(c("P", "p", " P"), rep(1:100, each = 3)))
  expect_identical(glance(fsdam_regress(clean, ~1, visits, subject = "id"))$n.subjects, 100L)
})

test_that("columns that are likely mistakes are named", {
  expect_data_warning(fsdam(cbind(sample = 1001:1300, panel), 1), "sample or barcode numbers: \"sample\"")
  titres <- ordered(as.character(10 * 2^pmin(7, pmax(0, round(3 + 1.5 * latent)))))
  expect_data_warning(with_first(titres), "\"M1\".*10, 1280, 160, 20")
  expect_data_warning(fsdam(cbind(panel, id = 1:100), 1, adjust = "id"), "\"id\".*trend.*`fsdam_regress\\(\\)`")
  expect_data_warning(monotone_factors(cbind(panel, again = 2 * panel$M1), 1), "\"M1\", \"again\"")
})

test_that("draws of percentages and of counts with many zeros stay within what can be measured", {
  set.seed(2)
  full <- transform(panel, M1 = round(100 * plogis(2 + 2 * latent + rnorm(300)), 1))
  full$M2 <- pmax(0, round(10 * (latent + rnorm(300, sd = 0.5) - 0.7)))
  holed <- full
  holed[1:100, 1:2] <- NA
  draws <- do.call(rbind, lapply(fsdam_impute(fsdam(holed, 1), n_draws = 10, seed = 1), head, 100))
  expect_true(all(draws$M1 >= 0 & draws$M1 <= 100 & draws$M2 >= 0 & draws$M2 < 2 * max(full$M2)))
  expect_lt(abs(mean(draws$M2 == 0) - mean(full$M2[1:100] == 0)), 0.1)
})

test_that("plates that are nested in arms warn, and the bootstrap will not test the arm over rows", {
  nested <- cbind(panel, plate = letters[1:6], arm = c("u", "v"))
  expect_data_warning(found <- fsdam(nested, 1, adjust = "plate", preserve = "arm"), "constant within.*fsdam_regress")
  expect_refusal(fsdam_bootstrap(found, statistic = function(...) 1), "\"plate\" as `clusters`")
  expect_lt(fsdam_regress(found, ~arm)$coefficients$df[2], fsdam_regress(clean, ~arm, nested)$coefficients$df[2] / 2)
})

test_that("new rows that lack a preserved column, or a plate of the sickest, warn", {
  crossed <- cbind(panel, plate = letters[1:5], arm = c("u", "v"))
  found <- fsdam(crossed, 1, adjust = "plate", preserve = "arm")
  expect_data_warning(fsdam_impute(found, crossed[-8], 1), "`newdata` lacks \"arm\"")
  expect_data_warning(fsdam_calibrate(found, cbind(panel[1:30, ], plate = "z")), "`newdata` lacks \"arm\"")
  sickest <- transform(crossed[order(-latent)[1:60], ], plate = "z")
  expect_data_warning(fsdam_calibrate(found, sickest), "far more than the training groups.*`reference`")
})

test_that("the joint model finds a small assay beside a large one", {
  set.seed(3)
  own <- rnorm(300)
  wide <- cbind(latent + matrix(rnorm(300 * 200), 300), own + matrix(rnorm(300 * 6, sd = 0.6), 300))
  found <- monotone_factors(wide, flexibility = 0)
  expect_identical(ncol(found$code), 2L)
  expect_gt(cor(found$code[, 2], own), 0.9)
})
