"""Nested tuples of tensors, handled as one value."""

from collections.abc import Callable
from typing import Any, cast

from torch import Tensor


def combine[Tree](join: Callable[..., Tensor], first: Tree, *others: Tree) -> Tree:
    """Apply `join` to the matching tensors of equally shaped tuples; other leaves stay as they are."""
    if isinstance(first, Tensor):
        return cast(Tree, join(first, *others))
    if not isinstance(first, tuple):
        return first
    build: Any = getattr(first, "_make", tuple)
    return cast(Tree, build(combine(join, *parts) for parts in zip(first, *cast(Any, others), strict=True)))


def choose[Tree](condition: Tensor, new: Tree, old: Tree) -> Tree:
    """`new` for the members where `condition` (B, 1, 1) holds, and `old` for the others."""
    return new if condition.all() else combine(lambda a, b: a.where(condition, b), new, old)
