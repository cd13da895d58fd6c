"""Tests of the package layout: import direction, import cycles and third-party dependencies."""

import ast
import graphlib
import re
import sys

import pytest
from helpers import ROOT

import ngram2vec
from ngram2vec.__main__ import COMMANDS

PACKAGE = ROOT / "ngram2vec"
TOP_LEVEL_MODULES = {*COMMANDS, "textbook", "__main__", "__init__", "_checkout"}
ALLOWED_IMPORTER = {
    "numba": "jit",
    "llvmlite": "jit",
    "distributed": "backends",
    "dask": "backends",
    "matplotlib": "analysis",
}


def read_layers():
    """Return the layers listed in docs/architecture.md as sets of names, lowest first."""
    rows = re.findall(r"^\| ((?:`\w+/`(?:, )?)+) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
    return [*(set(re.findall(r"\w+", row)) for row in reversed(rows)), TOP_LEVEL_MODULES]


def find_runtime_names(tree):
    nodes = list(ast.walk(tree))
    annotations = filter(None, (getattr(node, field, None) for node in nodes for field in ("annotation", "returns")))
    annotation_nodes = {node for annotation in annotations for node in ast.walk(annotation)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in annotation_nodes}


def iter_imports(path, include_type_imports=True):
    tree = ast.parse(path.read_text("utf-8"))
    if not include_type_imports:
        runtime_names = find_runtime_names(tree)
        for node in tree.body:
            if getattr(node, "is_lazy", False):
                node.names = [alias for alias in node.names if alias.name in runtime_names]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_top_level_has_only_commands_and_every_subpackage_is_documented():
    assert {path.stem for path in PACKAGE.glob("*.py")} == TOP_LEVEL_MODULES
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set().union(
        *read_layers()
    ) - TOP_LEVEL_MODULES


def test_imports_target_lower_layers():
    layer_index = {name: index for index, layer in enumerate(read_layers()) for name in layer}
    for path in PACKAGE.rglob("*.py"):
        importer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, *subnames in iter_imports(path):
            assert ALLOWED_IMPORTER.get(package, importer) == importer, path
            if (
                package == "ngram2vec"
                and subnames
                and subnames[0] != importer
                and (importer, subnames[0]) != ("__init__", "textbook")
            ):
                assert layer_index.get(subnames[0], layer_index["api"]) < layer_index[importer], (
                    f"{path} imports {subnames[0]}"
                )


def test_import_graph_is_acyclic():
    modules = {path.relative_to(ROOT).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}

    def resolve_module(parts):
        return next(
            (name for name in (tuple(parts), tuple(parts[:-1]), (*parts[:-1], "__init__")) if name in modules), None
        )

    graph = {
        name: {*map(resolve_module, iter_imports(path, include_type_imports=False))} for name, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(modules)


def test_module_names_do_not_shadow_stdlib_or_public_names():
    modules = {path.stem for path in PACKAGE.iterdir()} - {"__main__"}
    assert not modules & (sys.stdlib_module_names | set(ngram2vec.__all__))


def test_public_names_are_importable():
    declared = {parts[-1] for parts in iter_imports(PACKAGE / "__init__.py") if parts[0] == "ngram2vec"}
    assert declared == {*ngram2vec.__all__, "Vectorizer", "textbook"}
    assert all(getattr(ngram2vec, name).__name__ == name for name in declared - {"textbook"})
    assert ngram2vec.textbook.__name__ == "ngram2vec.textbook"
    with pytest.raises(AttributeError):
        ngram2vec.nothing  # noqa: B018
