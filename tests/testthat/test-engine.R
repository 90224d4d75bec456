test_that("starting the engine leaves Python's garbage collector on, with nothing frozen", {
  collector <- reticulate::import("gc")
  import_bridge()
  expect_true(collector$isenabled())
  expect_identical(collector$get_freeze_count(), 0L)
})

test_that("R's own OpenMP stops the engine with the remedy, unless PyTorch came first", {
  # macOS lists a library by its real path, and R.home() is a link there.
  openmp <- file.path(normalizePath(R.home()), "lib", "libomp.dylib")
  expect_error(require_one_openmp(openmp, NULL), "Restart R.*fsdam_config", class = "fsdam_setup_error")
  expect_no_error(require_one_openmp(c(openmp, "/venv/torch/lib/libtorch_cpu.dylib"), NULL))
  expect_no_error(require_one_openmp(c("/usr/lib/libSystem.B.dylib", "/conda/lib/libomp.dylib"), NULL))
})
