test_that("a fit and its summary print a page, with the answer first", {
  wide <- do.call(cbind, lapply(1:5, function(j) markers + 0.05 * sin(j * matrix(1:540, 60)^2)))
  every <- fsdam(stats::setNames(wide, paste0("M", 1:45)))
  for (lines in list(capture.output(every), capture.output(summary(every)))) {
    expect_lte(length(lines), 45)
    expect_match(lines[1], sprintf("The first 3 of 45 components explain %.1f%%", 100 * every$cumulative[3]))
    expect_match(grep("C2 ", lines, value = TRUE), names(which.max(abs(every$correlations[, 2]))), all = FALSE)
  }
  expect_identical(dim(summary(every)$correlations), c(45L, 45L))
  expect_equal(mean(summary(every)$variables$explained), every$cumulative[3])
})
