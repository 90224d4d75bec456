test_that("update() refits with the changed arguments, however the first were given", {
  expect_identical(update(fit, opt_numCode = 2)$code, fsdam(markers, 2)$code)
  expect_identical(update(fit, dat = markers[1:30, ])$code, fsdam(markers[1:30, ], 3)$code)
  expect_length(update(fit, n_components = 1)$mse, 1)
  expect_length(update(fsdam(markers, n_components = 1), opt_numCode = 2)$mse, 2)
  expect_identical(update(fit, scale = FALSE, evaluate = FALSE)$opt_numCode, 3)
  free <- nonlinear_pca(markers, 1, hidden_units = 2, control = fsdam_control(tol = 1e3))
  expect_identical(dim(update(free, n_components = 2)$code), c(60L, 2L))
  passed_on <- function(...) fsdam(markers, ...)
  expect_length(update(passed_on(1), opt_numCode = 2)$mse, 2)
})

test_that("a fit keeps the chosen device, and works on the CPU where that is absent", {
  expect_identical(fit$model$device, "auto")
  expect_identical(fsdam(markers, 1, opt_gpu = 0)$model$device, "cuda:0")
  file <- fsdam_save(fit, tempfile())
  expect_identical(fsdam_load(file, gpu = -1)$model$device, "cpu")
  moved <- fsdam_load(file, gpu = 99)
  expect_identical(moved$model$device, "cuda:99")
  expect_equal(predict(moved, markers), fit$code)
})

test_that("resampling can be told where to compute", {
  expect_identical(fsdam_bootstrap(fit, 2, seed = 1, gpu = -1)$mse, fsdam_bootstrap(fit, 2, seed = 1)$mse)
  expect_refusal(fsdam_bootstrap(fit, 2, gpu = 99), "`gpu` asks for GPU 99.*`gpu = -1`")
  expect_refusal(fsdam_stability(fit, 2, gpu = 99), "GPU 99")
  expect_refusal(fsdam_cv(markers, gpu = 99), "GPU 99")
})
