"""Large products in single precision, against double precision."""

from functools import partial

import pytest
import torch
from fsdam.engine.machine.products import add_product, product
from helpers import randn

close = partial(torch.testing.assert_close, atol=1e-3, rtol=0, check_dtype=False)
LAYOUTS = {
    "by row": lambda x: x.float(),
    "by column": lambda x: x.float().mT.contiguous().mT,
    "part of a wider one": lambda x: x.float().repeat(1, 1, 2)[..., : x.shape[2]],
}


@pytest.mark.parametrize("first", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("second", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("members", [1, 2])
def test_every_layout(first, second, members):
    a, b, bias = randn(members, 301, 100), randn(members, 100, 203, seed=1), randn(members, 1, 203, seed=2)
    close(product(first(a), second(b)), a @ b)
    close(total := product(first(a), second(b), bias.float(), scale=2), 2 * (a @ b + bias))
    add_product(total, first(a), second(b))
    close(total, 3 * a @ b + 2 * bias)
