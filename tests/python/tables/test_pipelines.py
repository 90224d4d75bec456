"""Frames as scikit-learn hands them on."""

import numpy as np
from helpers import QUICK
from sklearn.compose import ColumnTransformer


def test_integer_labels_in_a_column_transformer(data):
    numbered = data.set_axis(range(9), axis=1)
    steps = ColumnTransformer([("panel", QUICK["FSDAM"](2), list(range(1, 9)))], remainder="passthrough")
    found = steps.set_output(transform="pandas").fit_transform(numbered)
    assert list(found) == ["panel__C1", "panel__C2", "remainder__x0"]
    np.testing.assert_array_equal(found.iloc[:, :2], QUICK["FSDAM"](2).fit_transform(data.iloc[:, 1:]))
