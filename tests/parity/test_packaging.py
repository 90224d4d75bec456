"""Each way to install runs the main job outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("source") / "fsdam"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", ".*_cache", "__pycache__", "out"))
    run("git", "init", "--quiet", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--quiet", "-m", "All", cwd=copy)
    return copy


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_python_installs(route, repository, tmp_path):
    source = f"git+file://{repository}"
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        source,
    )
    script = "import fsdam; print(fsdam.__file__, fsdam.FSDAM(3).fit(fsdam.datasets.simulation().data).summary())"
    printed = run(sys.executable, "-c", script, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    assert printed.startswith(str(tmp_path / "site"))
    assert "exact method" in printed


def test_r_installs_from_git(repository, tmp_path, rscript):
    """R CMD check installs the tarball."""
    (library := tmp_path / "library").mkdir()
    rscript(f"remotes::install_git('file://{repository}', lib = '{library}', dependencies = FALSE, force = TRUE)")
    printed = rscript("cat(fsdam_config()$engine); print(fsdam(iris[1:4], 2))", R_LIBS_USER=str(library))
    assert printed.startswith(str(library))
    assert "exact method" in printed
