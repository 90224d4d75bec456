ENV := tools/in-env
export FSDAM_OUTSIDE_DATA ?= $(CURDIR)/../shared/data

.PHONY: demo test install lint test-python test-set-ups test-r check-r check-stock check-dependencies docs bench paper

demo: install
	mkdir -p out
	$(ENV) Rscript tools/demo.R out/demo.pdf

# On two cores: the Python tests on one, and the other checks in turn on the other.
test: install
	$(MAKE) --jobs=2 --old-file=install test-python check-r test-set-ups check-stock lint

# The environment finds the Python package in the checkout, so only the R package needs installing.
install:
	$(ENV) R CMD INSTALL --no-multiarch .

lint: install
	$(ENV) ruff check .
	$(ENV) ruff format --check .
	$(ENV) mypy
	$(ENV) Rscript -e 'lints <- lintr::lint_dir(); print(lints); quit(status = length(lints) > 0)'

test-python: install
	$(ENV) pytest -q tests/python --ignore=tests/python/support

# R and Python together, installing, devices and memory.
test-set-ups: install
	$(ENV) pytest -q tests/parity tests/python/support

test-r:
	$(ENV) Rscript -e 'testthat::test_local()'

# Builds the vignettes, and runs the examples and testthat.
check-r:
	$(ENV) tools/check-r

# Each R verb once, on the R and the PyTorch that users have.
check-stock:
	tools/check-stock

check-dependencies: install
	$(ENV) tools/check-dependencies

docs:
	$(ENV) Rscript -e 'roxygen2::roxygenise()'

bench: install
	$(ENV) python inst/bench/run.py $(ARGS)

paper:
	$(ENV) python inst/paper/reproduce.py $(ARGS)
