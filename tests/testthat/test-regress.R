# 80 people at three visits. The vaccine raises the latent by 0.04 a day.
set.seed(1)
visits <- data.frame(
  id = rep(sprintf("p%02d", 1:80), each = 3), day = c(0, 7, 28), arm = rep(c("vaccine", "placebo"), each = 3),
  site = factor(rep(c("west", "east", "north"), each = 3, length.out = 240), c("west", "unused", "east", "north")),
  age = rep(rnorm(80, 50, 9), each = 3), smoker = rep(runif(80) < 0.4, each = 3),
  date = as.Date("2020-01-01") + sample(240)
)
slopes <- 0.04 * (visits$arm == "vaccine") + rep(rnorm(80, sd = 0.03), each = 3)
latent <- rep(rnorm(80), each = 3) + slopes * visits$day + rnorm(240, sd = 0.5)
assays <- paste0("M", 1:5)
visits[assays] <- exp(latent + matrix(rnorm(1200, sd = 0.4), 240))
first <- fsdam(visits[assays], 1)
result <- fsdam_regress(first, ~ arm * day, visits, subject = "id", random = ~day)

test_that("with straight curves and one precise marker, it is lme4's model of that marker", {
  skip_if_not_installed("lme4")
  set.seed(2)
  rows <- data.frame(visits[c("id", "arm")], month = visits$day / 28)
  rows[assays] <- latent + matrix(rnorm(1200, sd = c(0.01, 0.3, 0.3, 0.3, 0.3)), 240, byrow = TRUE)
  linear <- monotone_factors(rows[assays], 1, flexibility = 0, transformation = "none")
  ours <- fsdam_regress(linear, ~ arm * month, rows, subject = "id", random = ~month)
  theirs <- lme4::lmer(scale(M1) ~ arm * month + (month | id), rows, REML = FALSE)
  expect_equal(coef(ours)[, 1], lme4::fixef(theirs), tolerance = 0.03)
  expect_equal(ours$coefficients$std_error[-1], unname(sqrt(diag(as.matrix(vcov(theirs))))[-1]), tolerance = 0.1)
  expect_equal(ours$variances$variance, as.data.frame(lme4::VarCorr(theirs))$vcov[-3], tolerance = 0.05)
  expect_equal(predict(ours)$estimate, unname(fitted(theirs)), tolerance = 0.05)
})

test_that("with straight curves and no random part, it is the MIMIC model's maximum likelihood", {
  set.seed(3)
  rows <- data.frame(arm = rep(0:1, 150), age = rnorm(300))
  x <- scale(rows, scale = FALSE)
  y <- outer(drop(x %*% c(0.8, -0.4)) + rnorm(300), c(1, 0.8, 0.6, 0.9)) + rnorm(1200, sd = 0.7)
  # y | x ~ N(loadings * x'b, loadings loadings' + diag(noise)), where the factor's own residual has variance 1.
  deviance <- function(theta) {
    root <- chol(tcrossprod(theta[3:6]) + diag(exp(theta[7:10])))
    errors <- scale(y, scale = FALSE) - x %*% outer(theta[1:2], theta[3:6])
    sum(backsolve(root, t(errors), transpose = TRUE)^2) + 2 * 300 * sum(log(diag(root)))
  }
  b <- optim(rep(0.5, 10), deviance, method = "BFGS", control = list(fnscale = 300, reltol = 1e-12))$par[1:2]
  markers <- as.data.frame(y)
  linear <- monotone_factors(markers, 1, flexibility = 0, transformation = "none")
  ours <- fsdam_regress(linear, ~ arm + age, cbind(rows, markers))
  expect_equal(unname(coef(ours)[-1, 1]), b / sqrt(1 + mean((x %*% b)^2)), tolerance = 0.01)
})

test_that("the page leads with the answer, which is near the truth", {
  expect_match(capture.output(result)[1], "^C1, armvaccine:day: \\+0.0")
  limits <- confint(result, "armvaccine:day")
  expect_true(limits[1] < 0.04 / sd(latent) && 0.04 / sd(latent) < limits[2])
  expect_gt(cor(result$scores[, "C1"], latent), 0.98)
  expect_s3_class(result$model, "monotone_factors")
})

test_that("a summary tests the interactions again with straight curves", {
  straight <- update(result, fit = monotone_factors(visits[assays], 1, flexibility = c(0, 1)))
  both <- summary(result)
  expect_identical(both$scales$estimate, coef(result)[["armvaccine:day", 1]])
  expect_equal(both$scales$straight_estimate, coef(straight)[["armvaccine:day", 1]], tolerance = 0.01)
  expect_output(print(both), "the same with straight curves")
  expect_null(summary(straight)$scales)
  expect_identical(capture.output(summary(straight)), capture.output(straight))
})

test_that("the methods agree with one another, factor by factor", {
  rows <- cbind(markers, arm = c("a", "b"), dose = markers$Y7 + sin(1:60))
  two <- fsdam_regress(fsdam(markers[1:8], 2), ~ arm + dose, rows)
  table <- tidy(two, conf.level = 0.8)
  expect_identical(coef(two)["dose", "C2"], subset(table, component == "C2" & term == "dose")$estimate)
  expect_gt(coef(two)["dose", "C2"], 3 * abs(coef(two)["dose", "C1"]))
  expect_equal(sqrt(diag(vcov(two))), stats::setNames(table$std.error, paste0(table$component, ":", table$term)))
  expect_equal(table$conf.high, table$estimate + qt(0.9, table$df) * table$std.error)
  expect_equal(confint(two, "dose", 0.8)[, "10 %"], c(`C1:dose` = table$conf.low[3], `C2:dose` = table$conf.low[6]))
  expect_equal(subset(anova(two), term == "arm" & df == 1)$p_value, table$p.value[c(2, 5)])
  expect_identical(confint(two, "arm"), confint(two, c(2, 5)))
  expect_refusal(confint(two, 7), "positions up to 6")
  expect_equal(fitted(two), model.matrix(~ arm + dose, rows) %*% coef(two), ignore_attr = TRUE)
  expect_equal(fitted(two) + residuals(two), two$scores)
  expect_identical(c(nobs(two), glance(two)$n.subjects, glance(result)$n.subjects), c(60L, NA, 80L))
  expect_identical(capture.output(summary(two)), capture.output(two))
  expect_identical(augment(two)$.se.C2, unname(two$standard_errors[, 2]))
  expect_named(augment(two), c(names(rows), ".C1", ".C2", ".se.C1", ".se.C2"))
  expect_identical(rownames(coef(update(two, ~ . - arm))), c("(Intercept)", "dose"))
})

test_that("a formula means what it does to lm(), also for new rows", {
  knots <- c(45, 55)
  formulas <- list(
    ~ site * arm + smoker + date, ~ splines::ns(age, knots = knots) + factor(day) + ifelse(smoker, 2, 0),
    ~ poly(age, 2) + C(site, contr.sum) + I(!smoker)
  )
  for (formula in formulas) {
    found <- fsdam_regress(first, formula, visits)
    x <- model.matrix(formula, droplevels(visits))
    expect_identical(rownames(coef(found)), colnames(x))
    new <- transform(visits[c(200, 5), 2:7], site = as.character(site), arm = factor(arm))
    expect_equal(predict(found, new)$estimate, as.vector(x[c(200, 5), ] %*% coef(found)))
  }
  expect_identical(nrow(predict(result, visits[0, ])), 0L)
})

test_that("new rows that the regression cannot place are refused", {
  found <- fsdam_regress(first, ~ arm + factor(day) + date, visits)
  new <- visits[1, ]
  expect_refusal(predict(found, transform(new, arm = "other")), "^\"arm\" has levels.*not seen: \"other\"")
  expect_refusal(predict(found, transform(new, day = 3)), "`factor\\(day\\)` has levels.*not seen: \"3\"")
  expect_refusal(predict(found, transform(new, date = as.POSIXct(date))), "\"date\" was a Date")
  expect_refusal(predict(found, new[c("arm", "date")]), "^`newdata` lacks.*\"day\"")
})

test_that("a known subject gets their own line, and an empty row is a forecast", {
  last <- which(visits$day == 28)[1:40]
  earlier <- visits
  earlier[last, assays] <- NA
  found <- fsdam_regress(first, ~ arm * day, earlier, subject = "id", random = ~day)
  error <- function(columns) mean((predict(found, visits[last, columns])$estimate * sd(latent) - latent[last])^2)
  expect_lt(error(c("id", "arm", "day")), 0.8 * error(c("arm", "day")))
  expect_message(predict(found, data.frame(id = "new", arm = "placebo", day = 0)), "not seen the subjects \"new\"")
  filled <- predict(found, type = "imputed")
  expect_identical(filled[-last, ], visits[-last, ])
  expect_gt(cor(log(filled$M1[last]), latent[last]), 0.6)
})

test_that("a weighted fit brings its weights, or asks for them", {
  weights <- rep(1:80, each = 3)
  weighted <- fsdam(visits[assays], 1, weights = weights)
  reversed <- fsdam_regress(weighted, ~arm, visits[240:1, ], weights = rev(weights))
  expect_equal(coef(fsdam_regress(weighted, ~arm, visits)), coef(reversed), tolerance = 1e-3)
  expect_refusal(fsdam_regress(weighted, ~arm, visits[240:1, ]), "`weights`")
})

test_that("subjects' numbers may be too long for a double", {
  skip_if_not_installed("bit64")
  numbered <- transform(visits, id = bit64::as.integer64("9007199254740993") + rep(1:80, each = 3))
  expect_equal(predict(update(result, data = numbered)), predict(result))
})

test_that("one visit each, or subjects who do not differ, is no error", {
  once <- fsdam_regress(first, ~arm, transform(visits, id = 1:240), subject = "id")
  expect_equal(coef(once), coef(fsdam_regress(first, ~arm, visits)))
  expect_equal(predict(once), predict(once, visits["arm"]))
  expect_identical(capture.output(summary(once)), capture.output(once))
  # Each of these subjects has a low, a middle and a high row.
  mixed <- fsdam_regress(first, ~1, transform(visits, id = rank(latent) %% 80), subject = "id")
  expect_lt(mixed$variances$variance[1], 0.01)
})

test_that("a fit that did not converge says so, and a component that no factor matches is named", {
  hasty <- suppressWarnings(monotone_factors(visits[assays], 1, max_iter = 1))
  expect_warning(stopped <- fsdam_regress(hasty, ~arm, visits), "`max_iter`", class = "fsdam_warning")
  expect_false(stopped$converged)
  expect_output(print(stopped), "^The fit did not converge")
  expect_warning(fsdam_regress(fsdam(visits[assays], 2), ~arm, visits), "matches \"C2\"", class = "fsdam_warning")
})

test_that("bad formulas and columns are named", {
  regress <- function(formula, ..., data = visits) fsdam_regress(first, formula, data, ...)
  for (bad in list(M1 ~ arm, ~ arm + (1 | id), "arm")) expect_refusal(regress(bad), "only a right-hand side")
  expect_refusal(regress(~time), "`data` lacks.*\"time\"")
  expect_refusal(regress(~ age + I(2 * age)), "aliased.*I\\(2 \\* age\\)")
  expect_refusal(regress(~ log(arm)), "`formula` cannot be evaluated")
  expect_refusal(regress(~age, data = transform(visits, age = replace(age, 3, NA))), "\"age\" is missing.*row 3")
  expect_refusal(regress(~arm, subject = "id", data = transform(visits, id = replace(id, 4, NA))), "\"id\".*row 4")
  expect_refusal(regress(~arm, subject = "ID"), "`data` lacks.*`subject`.*\"ID\"")
  expect_refusal(regress(~arm, subject = "id", weights = 1:240), "`weights` differs")
  expect_refusal(regress(~M1), "own markers, \"M1\"")
  expect_refusal(fsdam_impute(result), "is a regression.*type = \"imputed\"")
  expect_refusal(regress(~arm, random = ~day), "`random` needs `subject`")
  expect_refusal(regress(~arm, subject = "id", random = ~age), "\"age\" never varies")
})

test_that("the plots show the coefficients and the predicted means", {
  pdf(NULL)
  on.exit(dev.off())
  expect_equal(as.vector(plot(result)$upper), result$coefficients$upper[-1])
  drawn <- plot(result, along = "day", by = "arm")
  means <- predict(result, data.frame(day = drawn$means$x, arm = drawn$groups[drawn$means$group + 1]))
  expect_equal(cbind(drawn$means$y, drawn$lower), cbind(means$estimate, means$lower))
  expect_refusal(plot(result, along = "age"), "`along` must be one of \"arm\", \"day\"")

  skip_if_not_installed("ggplot2", "3.5.0")
  plots <- lapply(list(NULL, "day", "arm"), function(x) ggplot2::autoplot(result, x, if (!is.null(x)) "arm"))
  for (plot in plots) expect_silent(ggplot2::ggplotGrob(plot))
  expect_equal(plots[[1]]$data$estimate, result$coefficients$estimate[-1])
  expect_equal(plots[[2]]$data$upper, means$upper)
})
