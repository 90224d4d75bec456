"""Work on a large table in blocks, which bounds the memory and lets threads share it out."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from .runtime import computing, survive_fork

BLOCK_CELLS = {"cpu": 2**18, "cuda": 2**23}  # imputing takes about 25 times a block

Result = TypeVar("Result")


def blocks(count: int, cells: int, device: torch.device, fewest: int = 1) -> list[slice]:
    """Split `count` things of so many cells each into blocks that stay in a CPU's cache, or that keep a GPU busy."""
    step = max(fewest, BLOCK_CELLS[device.type] // cells)
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def row_blocks(n: int, width: int, device: torch.device, units: int = 64) -> list[slice]:
    """Blocks of rows for a model with so many hidden `units`, long enough to pay for reading its weights."""
    return blocks(n, max(width, units), device, fewest=256)


def over_blocks(work: Callable[[slice], Result], parts: Sequence[slice], device: torch.device) -> Iterator[Result]:
    """`work` on each block, in order. Many are shared out among the user's threads, a block to each at a time.

    That is faster than sharing each operation, most of which are too small or too irregular for it.
    """
    survive_fork()
    threads = min(torch.get_num_threads(), len(parts) // 4)
    if device.type != "cpu" or threads < 2:
        yield from map(work, parts)
        return

    def alone(part: slice) -> Result:
        with computing():
            return work(part)

    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(alone, parts)


def by_variables(work: Callable[..., Tensor], tables: Sequence[Tensor], dim: int, copies: int = 1) -> Tensor:
    """`work` that takes each variable of the `tables` by itself, in blocks along `dim`. It makes so many `copies`."""
    first = tables[0]
    parts = blocks(first.shape[dim], copies * first.numel() // first.shape[dim], first.device)
    if len(parts) == 1:
        return work(*tables)
    before = (slice(None),) * dim
    found = over_blocks(lambda part: work(*(table[*before, part] for table in tables)), parts, first.device)
    return torch.cat(list(found), dim)
