"""Work on a large table in blocks, which bounds the memory and lets threads share it out."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from .runtime import computing, survive_fork

CPU_CELLS, GPU_CELLS = 2**18, 2**23  # in a block; imputing takes about 25 times that
FEWEST_ROWS = 32  # in a block, to pay for reading a wide model's weights


def blocks(count: int, cells: int, device: torch.device, fewest: int = FEWEST_ROWS) -> list[slice]:
    """Split `count` things of so many cells each into blocks that stay in a CPU's cache, or that keep a GPU busy."""
    step = max(fewest, (CPU_CELLS if device.type == "cpu" else GPU_CELLS) // max(cells, 1))
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def row_blocks(shape: Sequence[int], device: torch.device) -> list[slice]:
    """Of a table (..., n, p). A narrow one counts as 20 wide, since hidden units and factors take room too."""
    return blocks(shape[-2], max(shape[-1], 20), device)


def over_blocks[Part, Result](
    work: Callable[[Part], Result], parts: Sequence[Part], device: torch.device
) -> Iterator[Result]:
    """`work` on each block, in order. Many are shared out among the user's threads, a block to each at a time.

    That is faster than sharing each operation, most of which are too small or too irregular for it.
    """
    survive_fork()
    threads = min(torch.get_num_threads(), len(parts) // 4)
    if device.type != "cpu" or threads < 2:
        yield from map(work, parts)
        return

    def alone(part: Part) -> Result:
        with computing():
            return work(part)

    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(alone, parts)


def by_variables(work: Callable[..., Tensor], tables: Sequence[Tensor], dim: int, copies: int = 1) -> Tensor:
    """`work` that takes each variable of the `tables` by itself, in blocks along `dim`. It makes so many `copies`."""
    first = tables[0]
    parts = blocks(first.shape[dim], copies * first.numel() // first.shape[dim], first.device, 1)
    if len(parts) == 1:
        return work(*tables)
    before = (slice(None),) * dim
    found = over_blocks(lambda part: work(*(table[*before, part] for table in tables)), parts, first.device)
    return torch.cat(list(found), dim)
