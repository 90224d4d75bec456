"""What only a real R process shows."""

import re
import subprocess
import sys
import tomllib

from helpers import FIXTURES, ROOT

import fsdam


def test_a_saved_fit_and_regression_answer_the_same_in_a_new_process(rscript):
    answers = """
        pdf(NULL)
        new <- data.frame(id = 1:2, arm = "b", day = 2.5)
        answers <- list(
          predict(result, new), predict(result, type = "imputed"), confint(result, level = 0.8), summary(result),
          plot(result, "day", "arm"), predict(result$model, result$data), predict(fit, result$data)
        )
        """
    rscript(
        f"""
        visits <- read.csv("{FIXTURES / "parity_small.csv"}")[1:5]
        visits[7, ] <- NA
        fit <- fsdam(visits, 1)
        visits <- cbind(visits, id = rep(1:15, each = 4), arm = rep(c("a", "b"), each = 4, length.out = 60), day = 1:4)
        result <- fsdam_regress(fit, ~ arm * splines::ns(day, 2), visits, subject = "id")
        {answers}
        saveRDS(list(fit = fit, result = result), "saved.rds")
        saveRDS(answers, "answers.rds")
        """
    )
    opened = "invisible(list2env(readRDS('saved.rds'), globalenv()))"
    assert rscript(f"{opened}{answers}cat(all.equal(answers, readRDS('answers.rds')))") == "TRUE"


def test_mclapply_works_after_a_fit(rscript):
    printed = rscript(
        """
        big <- fsdam_simulate(n = 20000, seed = 1)$data
        first <- fsdam(big, 2)$mse
        forked <- parallel::mclapply(1:2, function(i) c(fsdam(big, 2)$mse, fsdam_config()$threads), mc.cores = 2)
        cat(all.equal(forked, list(c(first, 1), c(first, 1))))
        """,
        KMP_INIT_AT_FORK="FALSE",  # so that this environment's OpenMP, like most, does not mend itself in the child
    )
    assert printed == "TRUE"


def test_an_interrupt_arrives_as_r_s_and_the_next_call_works(rscript):
    printed = rscript(
        """
        first <- fsdam(iris[1:4], 2)
        system(sprintf("(sleep 1; kill -INT %d)", Sys.getpid()), wait = FALSE)
        cat(tryCatch(fsdam(iris[1:4], opt_nEpochs = 1e6), interrupt = function(condition) "interrupted "))
        cat(identical(fsdam(iris[1:4], 2), first))
        """
    )
    assert printed.strip() == "interrupted TRUE"


ADVICE = "cat(tryCatch(fsdam(iris[1:4]), fsdam_setup_error = conditionMessage))"


def test_the_set_up_error_gives_the_remedy_that_applies(rscript, tmp_path):
    absent = rscript(ADVICE, RETICULATE_PYTHON=str(tmp_path / "absent"))
    assert re.search(r'(?s)could not start.*does not exist.*RETICULATE_PYTHON = "managed".*pip install', absent)

    # reticulate prefers a project's environment to its own, so unsetting RETICULATE_PYTHON would not help.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    bare = rscript(f"Sys.unsetenv(c('RETICULATE_PYTHON', 'VIRTUAL_ENV')); {ADVICE}")
    assert re.search(r"(?s)No module named.*because of './.venv'.*\.venv/bin/python' -m pip install.*managed", bare)

    offline = "assignInNamespace('uv_get_or_create_env', function(...) stop('no network'), 'reticulate')"
    assert "internet connection" in rscript(f"{offline}; {ADVICE}", RETICULATE_PYTHON="managed")


def test_pytorch_is_still_requested_after_reticulate_s_own_python_has_started(rscript):
    printed = rscript(
        """
        unloadNamespace("fsdamr")
        reticulate::py_require("numpy", action = "set")
        invisible(reticulate::py_config())
        assignInNamespace("is_ephemeral_venv_initialized", function(...) TRUE, "reticulate")
        install <- function(packages, ...) {
          writeLines(packages)
          quit()
        }
        assignInNamespace("uv_get_or_create_env", install, "reticulate")
        library(fsdamr)
        """
    )
    assert {"torch>=2.9", "numpy"} <= set(printed.split())


def test_unattended_examples_tests_and_vignettes_start_no_python(rscript):
    printed = rscript(
        f"""
        Sys.unsetenv(c("RETICULATE_PYTHON", "NOT_CRAN"))
        assignInNamespace("py_discover_config", function(...) quit(status = 1), "reticulate")
        for (page in Sys.glob("{ROOT}/man/*.Rd")) {{
          unlink("example.R")
          tools::Rd2ex(page, "example.R")
          if (file.exists("example.R")) source("example.R")
        }}
        for (page in Sys.glob("{ROOT}/vignettes/*.Rmd")) knitr::knit(page, quiet = TRUE)
        source("{ROOT}/tests/testthat.R")
        cat(reticulate::py_available(), length(Sys.glob("*.md")))
        """
    )
    assert printed == f"FALSE {len(list(ROOT.glob('vignettes/*.Rmd')))}"


def test_both_packages_have_one_version_and_one_set_of_requirements(rscript):
    version, *required = rscript("cat(format(packageVersion('fsdamr')), fsdamr:::python_packages)").split()
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert version == fsdam.__version__
    only_python = ("formulaic", "matplotlib", "scikit-learn")
    assert required == [package for package in declared if not package.startswith(only_python)]
