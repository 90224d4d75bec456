"""The numerical engine: tensors in, tensors out.

Every tensor has a leading batch axis B, whose members are independent fits: restarts, bootstrap
replicates or cross-validation folds. Shapes name n rows, p variables, m codes and k hidden units.
"""
