"""R through rpy2, in a worker process.

A Python that reticulate has attached to cannot exit cleanly: R's finalizers hang, and without them
reticulate's polling thread calls into the finished interpreter. So the worker is terminated instead.
"""

import multiprocessing
from contextlib import contextmanager

import numpy as np
import pandas as pd


@contextmanager
def session(**variables):
    """A function that runs R code, with fsdamr attached and the variables set, and returns its numbers."""
    with multiprocessing.get_context("spawn").Pool(1) as worker:

        def ask(function, argument):
            return worker.apply_async(function, (argument,)).get(timeout=120)

        ask(_start, variables)
        yield lambda code: ask(_evaluate, code)
        ask(_evaluate, "unlink(tempdir(), recursive = TRUE)")


def _start(variables):
    from rpy2 import robjects

    robjects.r("library(fsdamr)")
    for name, value in variables.items():
        if isinstance(value, pd.DataFrame):
            robjects.globalenv[name] = robjects.DataFrame({key: robjects.FloatVector(value[key]) for key in value})
        else:
            robjects.globalenv[name] = robjects.FloatVector(value)


def _evaluate(code):
    from rpy2 import robjects

    value = robjects.r(code)
    return np.array(value) if isinstance(value, robjects.FloatVector) else None
