markers <- read.csv(test_path("fixtures", "parity_small.csv"))
fit <- fsdam(markers, 3)

with_gaps <- function(data) {
  data[cbind(c(2, 5, 5, 9), c(1, 2, 3, 1))] <- NA
  data
}

expect_refusal <- function(object, message) {
  testthat::expect_error({{ object }}, message, class = "fsdam_input_error")
}
