"""What only a real R process shows."""

import re
import subprocess
import sys
import tomllib

import numpy as np
from helpers import FIXTURES, ROOT

import fsdam


def test_a_saved_rds_scores_the_same_in_a_new_process_and_as_python_does(rscript):
    path = FIXTURES / "parity_small.csv"
    rscript(f"saveRDS(fsdam(read.csv('{path}'), 2), 'fit.rds')")
    printed = rscript(f"cat(format(predict(readRDS('fit.rds'), read.csv('{path}')), digits = 17))")
    expected = fsdam.FSDAM(2, random_state=1).fit_transform(np.loadtxt(path, delimiter=",", skiprows=1))
    np.testing.assert_allclose(np.array(printed.split(), float), expected.T.ravel(), atol=1e-10)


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


def test_no_python_or_no_torch_gives_one_message_with_the_remedy(rscript, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for python, cause in ((tmp_path / "bare/bin/python", "No module named"), (tmp_path / "absent", "does not exist")):
        code = "cat(tryCatch(fsdam(iris[1:4]), fsdam_setup_error = conditionMessage))"
        assert re.search(f"(?s)could not start.*{cause}.*pip install", rscript(code, RETICULATE_PYTHON=str(python)))


def test_both_packages_have_one_version_and_one_set_of_requirements(rscript):
    version, *required = rscript("cat(format(packageVersion('fsdamr')), fsdamr:::python_packages)").split()
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert version == fsdam.__version__
    assert required == [package for package in declared if not package.startswith(("matplotlib", "scikit-learn"))]
