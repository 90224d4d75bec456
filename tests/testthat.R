library(testthat)
library(fsdamr)

if (fsdam_available()) test_check("fsdamr")
