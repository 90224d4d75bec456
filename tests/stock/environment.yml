# R as conda-forge installs it by default, and the Python from which tools/check-stock makes a plain venv.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - r-base
  - r-generics
  - r-recipes
  - r-reticulate
  - r-tibble
