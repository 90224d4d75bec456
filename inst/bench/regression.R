# Prints the seconds that the regression takes, and those of lme4 on each factor's scores. Argument: a file of visits.
library(fsdamr)
visits <- read.csv(commandArgs(trailingOnly = TRUE))
seconds <- function(work) system.time(work)[["elapsed"]]

fit <- monotone_factors(visits[startsWith(names(visits), "V")], 3, verbose = FALSE)
scores <- predict(fit)
# First-use costs belong to start-up.
first <- fsdam_regress(fit, ~day, head(visits, 200), subject = "id")
first <- suppressMessages(lme4::lmer(V0 ~ day + (1 | id), head(visits, 200)))
cat(
  seconds(fsdam_regress(fit, ~ arm * day, visits, subject = "id", random = ~day)),
  seconds(for (j in 1:3) suppressMessages(lme4::lmer(scores[, j] ~ arm * day + (day | id), visits)))
)
