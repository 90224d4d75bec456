"""A stand-in for a GPU, for machines that have none.

Its tensors hold ordinary memory, but report a device of their own. Like CUDA's, they refuse to meet the host's tensors
in one operation, and NumPy cannot read them.
"""

from contextlib import contextmanager

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
MOVES = {aten.copy_, aten._to_copy, aten.to, aten.lift_fresh}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}  # a card accepts the host's indices

if not torch.cuda.is_available():  # PyTorch has room for one kind of accelerator
    _setup_privateuseone_for_python_backend("card")
DEVICE = torch.device("card", 0)


class OnCard(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            card = torch.Tensor._make_wrapper_subclass(
                cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
            )
        card.held = held
        return card

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return on_host(operation, args, kwargs or {})

    def tolist(self):
        return self.held.tolist()


@contextmanager
def plugged_in():
    """Within this, tensors can be made on the card and moved to it."""
    with Operations(), Literals():
        yield


class Literals(TorchFunctionMode):
    """PyTorch makes tensors of Python's lists out of sight of `Operations`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnCard):
            return OnCard(function(args[0].held, *args[1:], **kwargs))
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], OnCard):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.as_tensor(each) if isinstance(each, list | np.ndarray) else each for each in index)
            value = [torch.as_tensor(each, dtype=args[0].dtype) if np.isscalar(each) else each for each in args[2:]]
            return function(args[0], index, *value)
        return function(*args, **kwargs)


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return on_host(operation, args, kwargs or {})


def on_host(operation, args, kwargs):
    leaves = tree_leaves((args, kwargs))
    devices = [leaf.type for leaf in leaves if isinstance(leaf, torch.device)]
    cards = {id(leaf.held): leaf for leaf in leaves if isinstance(leaf, OnCard)}
    if not cards and DEVICE.type not in devices:
        return operation(*args, **kwargs)
    if cards and operation.overloadpacket not in MOVES:
        refuse_mixed(operation, args, leaves)

    def unwrap(leaf):
        return torch.device("cpu") if isinstance(leaf, torch.device) else getattr(leaf, "held", leaf)

    def wrap(leaf):
        return cards[id(leaf)] if id(leaf) in cards else OnCard(leaf) if isinstance(leaf, torch.Tensor) else leaf

    result = operation(*tree_map(unwrap, args), **tree_map(unwrap, kwargs))
    if operation.overloadpacket is aten.to and devices and devices[0] != args[0].device.type:
        result = result.clone()
    if "cpu" in devices or (operation.overloadpacket is aten.copy_ and not isinstance(args[0], OnCard)):
        return result
    return tree_map(wrap, result)


def refuse_mixed(operation, args, leaves):
    """A host tensor with no dimension counts as a number."""
    checked = [args[0], *args[2:]] if operation.overloadpacket in INDEXING else leaves
    if any(isinstance(leaf, torch.Tensor) and not isinstance(leaf, OnCard) and leaf.dim() for leaf in checked):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
