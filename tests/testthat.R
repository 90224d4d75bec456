library(testthat)
library(fsdamr)

test_check("fsdamr")
