import ast
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path

import pytest

import tracelens_client

ROOT = Path(tracelens_client.__file__).parent


def imported(node):
    """Also inside functions, but not for annotations alone."""
    if isinstance(node, ast.ImportFrom) and node.module.startswith(ROOT.name):
        is_package = find_spec(node.module).submodule_search_locations
        for alias in node.names:
            module = f"{node.module}.{alias.name}"
            yield module if is_package and find_spec(module) else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


@pytest.mark.once
def test_the_modules_import_each_other_in_no_circle():
    graph = {}
    for path in ROOT.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
        graph[name] = set(imported(ast.parse(path.read_text(encoding="utf-8"))))
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("tracelens_client.startup") < order.index("tracelens_client.context")
