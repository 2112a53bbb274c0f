"""Imports point down only."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "hansard_tui"
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "api"},
    {"tui"},
    {"present"},
    {"demo"},
    {"forensics", "rerun", "archive", "catalog"},
    {"timeline"},
    {"attribution", "record", "sources"},
    {"log", "wire"},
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


def test_no_layer_imports_one_above_it():
    ours = [(path, part, name.split(".")[1]) for path, part, name in imports() if name.startswith("hansard_tui.")]
    assert len(ours) > 100
    assert [(path, used) for path, part, used in ours if DEPTH.get(used, 0) < DEPTH[part]] == []


def test_only_the_app_imports_textual():
    assert {part for _, part, name in imports() if name.startswith("textual")} == {"tui"}
