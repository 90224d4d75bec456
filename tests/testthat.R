library(testthat)
library(fsdamr)

if (fsdamr:::engine_at_hand()) test_check("fsdamr")
