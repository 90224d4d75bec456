test_that("the result has CRAN's fields in CRAN's shapes", {
  expect_identical(names(fit)[1:6], c("data", "mse", "pen.loss", "code", "prediction", "history"))
  expect_identical(fit$data, markers)
  expect_identical(dim(fit$code), c(60L, 3L))
  expect_identical(colnames(fit$history), paste("component", 1:3))
  errors <- vapply(fit$prediction, function(fitted) mean(scale(fitted - markers, FALSE, sapply(markers, sd))^2), 0)
  expect_equal(fit$mse, errors)
  expect_length(fsdam(markers)$mse, 9)
  expect_false(any(rapply(unclass(fit), is.environment)))
})

cases <- jsonlite::fromJSON(test_path("fixtures", "cran_histories.json"), simplifyDataFrame = FALSE)
for (case in cases) {
  test_that(paste("an old script gets CRAN's numbers:", toString(case$r_args)), {
    paths <- c(test_path("fixtures", case$data), file.path(Sys.getenv("FSDAM_OUTSIDE_DATA"), case$data))
    skip_if_not(any(file.exists(paths)), "the data belongs to others")
    dat <- Filter(is.numeric, read.csv(paths[file.exists(paths)][1]))[seq_len(case$rows), ]
    old <- do.call(fsdam, c(list(dat, scale = FALSE), case$r_args))
    expect_identical(old$method, "published")
    expect_equal(unname(t(old$history)), case$history, tolerance = 2e-3)
    expect_equal(old$mse, case$mse, tolerance = 2e-3)
    expect_equal(old$pen.loss, case$pen_loss, tolerance = 3e-3)
    expect_equal(unname(t(old$code[1:4, ])), case$first_codes, tolerance = 1e-2)
  })
}

test_that("the method follows the options, and print names it", {
  expect_output(print(fsdam(markers, 1, opt_k = 16)), "exact method")
  expect_output(print(fsdam(markers, 1, opt_nEpochs = 2)), "published method")
  expect_refusal(fsdam(markers, method = "exact", opt_ortho = 1), "Only the published method takes `opt_ortho`")
  expect_refusal(fsdam(markers, opt_nEpochs = 2, n_starts = 2), "Only the exact method takes `n_starts`")
  observed <- function(...) fsdam(markers, 1, opt_nEpochs = 2, opt_constr = "penalization", ...)$pen.loss
  expect_identical(observed(opt_penfun = "mean"), observed(opt_penfun = "sum"))
})

test_that("bad arguments are refused in R's words, as the user's call", {
  expect_identical(fsdam(markers, 3L)$code, fit$code)
  for (bad in list(2.5, 0.5, 0, NA, NA_integer_, TRUE, "2")) {
    expect_refusal(fsdam(markers, bad), "`opt_numCode` must be a whole number, 1 or more, not")
  }
  expect_refusal(fsdam(markers, 1:2), "`opt_numCode` must be a single value")
  expect_refusal(fsdam(markers, 10), "`opt_numCode` is 10, but at most 9")
  expect_refusal(fsdam(markers, opt_constr = "hessian"), "\"newpenalization\", \"penalization\"")
  expect_refusal(fsdam(markers, opt_k = 1e9), "`opt_k` must be a whole number from 1 to 4,096")
  expect_refusal(fsdam(markers, scale = NA), "`scale` must be `TRUE` or `FALSE`")
  expect_refusal(fsdam(markers, opt_gpu = 99), "`opt_gpu = -1`")
  expect_refusal(fsdam(markers, direction = c(1, -1)), "for every marker in order")
  expect_refusal(fsdam(with_gaps(markers), opt_nEpochs = 2), "method = \"exact\"")
  expect_error(fsdam(markers, opt_numcode = 2), "unused argument")
  expect_identical(conditionCall(tryCatch(fsdam(markers, 0), error = identity)), quote(fsdam(markers, 0)))
})

test_that("`n_components` is another name for `opt_numCode`, and coef() gives the correlations", {
  expect_identical(fsdam(markers, n_components = 3)$code, fit$code)
  expect_refusal(fsdam(markers, n_components = 0), "`n_components` must be")
  expect_refusal(fsdam(markers, 2, n_components = 2), "not both")
  expect_equal(coef(fit), cor(markers, fit$code, method = "spearman"))
})

test_that("directions can be given by name or in order", {
  named <- fsdam(markers, 2, direction = c(Y9 = 0, Y1 = -1))
  expect_equal(named$directions[, c("Y1", "Y9")], cbind(c(-1, -1), 0), ignore_attr = TRUE)
  signs <- c(-1, rep(1, 7), 0)
  expect_equal(fsdam(markers, 1, direction = signs)$directions[1, ], signs, ignore_attr = TRUE)
})

test_that("R's generator is left alone, unless it is asked for the seed", {
  set.seed(1)
  before <- .Random.seed
  fsdam(markers, 1, opt_gpu = 0)
  expect_identical(.Random.seed, before)
  drawn <- fsdam(markers, 2, opt_seed = NULL, n_starts = 8)$code
  expect_false(identical(fsdam(markers, 2, opt_seed = NULL, n_starts = 8)$code, drawn))
  set.seed(1)
  expect_identical(fsdam(markers, 2, opt_seed = NULL, n_starts = 8)$code, drawn)
})

test_that("large reconstructions are computed when they are taken out", {
  big <- fsdam(fsdam_simulate(n = 60000, seed = 1)$data, 2)
  expect_lt(object.size(big$prediction), object.size(big$data))
  expect_equal(big$prediction[[1]], fitted(big, 1), tolerance = 1e-12)
  expect_identical(lapply(big$prediction, dim), list(c(60000L, 9L), c(60000L, 9L)))
})

test_that("nonlinear_pca() unrolls the helix", {
  helix <- fsdam_simulate("helix")
  free <- nonlinear_pca(helix$data, 1, hidden_units = 6)
  expect_equal(abs(cor(free$code[, 1], helix$latents$angle, method = "spearman")), 1)
  expect_warning(nonlinear_pca(markers, 1, control = fsdam_control(max_iter = 2)), class = "fsdam_warning")
})

test_that("a formula, a matrix column and a variable with two directions are refused as such", {
  expect_refusal(fsdam(~., markers), "takes no formula")
  expect_refusal(fsdam(data.frame(a = 1:60, both = I(as.matrix(markers[1:2])))), "holds a matrix")
  expect_refusal(fsdam(markers, direction = c(Y1 = 1, Y1 = -1)), "\"Y1\" more than once")
})
