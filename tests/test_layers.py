"""Imports point down only, and no two packages need each other."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "hansard_tui"
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "api", "tui"},
    {"watching"},
    {"present", "report"},
    {"search", "rerun", "demo", "gateway"},
    {"storage"},
    {"revisions", "integrity"},
    {"attribution"},
    {"evidence"},
    {"sessions"},
    {"record", "sources"},
    {"conversation"},
    {"log", "wire", "secrets", "text"},
    {"errors", "version"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, part, f"{node.module}.{alias.name}") for alias in node.names)


def our_imports():
    return [(path, part, name.split(".")[1]) for path, part, name in imports() if name.startswith("hansard_tui.")]


def test_no_layer_imports_one_above_it():
    ours = our_imports()
    assert len(ours) > 100
    assert [(path, used) for path, part, used in ours if DEPTH.get(used, 0) < DEPTH[part]] == []


def test_no_packages_import_each_other_in_a_circle():
    needs = defaultdict(set)
    for _, part, used in our_imports():
        if used != part:
            needs[part].add(used)
    order = list(TopologicalSorter(needs).static_order())  # raises CycleError, which names the circle
    assert order.index("log") < order.index("cli")


def test_only_the_app_imports_textual():
    assert {part for _, part, name in imports() if name.startswith("textual")} == {"tui"}
