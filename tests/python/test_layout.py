"""Imports run one way, lazy ones and those for type checking included."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers import ROOT

SOURCE = ROOT / "python"
# A layer may import those after it. Layers that share a place may not import one another.
LAYERS = [
    ["bridge"],
    ["estimators"],
    ["report"],
    ["plots"],
    ["figures"],
    ["resampling", "regression"],
    ["model"],
    ["plan"],
    ["tables", "datasets"],
    ["support"],
    ["engine.regression"],
    ["engine.stepwise", "engine.published", "engine.freeform", "engine.factors"],
    ["engine.autoencoder"],
    ["engine.observation"],
    ["engine.gaussian"],
    ["engine.numerics"],
    ["engine.machine"],
]
PLACES = {f"fsdam.{layer}": place for place, layers in enumerate(LAYERS) for layer in layers}
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
MODULES = sorted(set(FILES) - {"fsdam", "fsdam.engine"})  # these two hold names and no code


def imports(module):
    package, found = ".".join(FILES[module].relative_to(SOURCE).parts[:-1]), set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            found |= {f"{base}.{alias.name}" if f"{base}.{alias.name}" in FILES else base for alias in node.names}
    return found & set(MODULES)


def layer_of(module):
    (layer,) = (layer for layer in PLACES if f"{module}.".startswith(f"{layer}."))
    return layer


@pytest.mark.parametrize("module", MODULES)
def test_a_module_imports_only_its_own_layer_and_lower_ones(module):
    own = layer_of(module)
    assert not [other for other in imports(module) if layer_of(other) != own and PLACES[layer_of(other)] <= PLACES[own]]


def test_no_import_cycle():
    order = TopologicalSorter({module: imports(module) for module in MODULES}).static_order()
    assert sorted(order) == MODULES
