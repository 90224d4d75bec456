"""A stand-in for a GPU, for machines that have none.

Its tensors hold ordinary memory, but report a device of their own. Like CUDA's, they refuse to meet the host's tensors
in one operation, and NumPy cannot read them.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
MOVES = {aten.copy_, aten._to_copy, aten.to, aten.lift_fresh}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}  # a card accepts the host's indices

if not torch.cuda.is_available():  # PyTorch has room for one kind of accelerator
    _setup_privateuseone_for_python_backend()
DEVICE = torch.device("privateuseone", 0)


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


class StandIn(TorchDispatchMode):
    """While this is entered, tensors can be made on the card and moved to it."""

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
