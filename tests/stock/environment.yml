# R with few packages, conda-forge's PyTorch, and the OpenBLAS that many builds of R bring.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - libpython
  - pytorch-cpu
  - libopenblas
  - r-base
  - r-generics
  - r-recipes
  - r-reticulate
  - r-tibble
