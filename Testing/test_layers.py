"""Imports run one way: widget → logic → pipeline → stages → common."""

import ast
import graphlib
import importlib.util

import pytest

from support import PACKAGES

COMMON = "mr_lesion_common"
LAYERS = {"widget": 5, "self_test": 5, "logic": 4, "cli": 4, "files": 3, "evaluation": 3, "pipeline": 2}
NEED_TORCH = {"network", "synthesis", "training", "adaptation", "evaluation"}
QT_FREE = {"logic", "sequences", "nodes", "segments", "review", "dependencies", "stack"}
TORCH_FREE = ("pipeline", "files", "cli", "slicer_module.widget", "slicer_module.logic")


def read_sources():
    return {
        ".".join([package, *path.relative_to(folder).with_suffix("").parts]): path.read_text("utf-8")
        for package, folder in PACKAGES.items()
        for path in folder.rglob("*.py")
    }


def imports(module, sources, *, at_start=False):
    """The full name of each module that one imports; `at_start` leaves out those inside functions."""
    tree = ast.parse(sources[module])
    for node in tree.body if at_start else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), module.rpartition(".")[0]
            )
            yield from (
                name if {name := f"{base}.{alias.name}", f"{name}.__init__"} & set(sources) else base
                for alias in node.names
            )


def layer(module):
    return max(LAYERS.get(part, 1) for part in module.split(".")) * (not module.startswith(COMMON))


def violations(sources):
    graph = {module: set(imports(module, sources)) for module in sources}
    for module, names in graph.items():
        parts = module.split(".")
        for name in names:
            top = name.partition(".")[0]
            if "slicer_module" not in parts and (
                top in ("slicer", "vtk", "qt", "ctk") or "slicer_module" in name
            ):
                yield f"{module} needs Slicer"
            if parts[-1] in QT_FREE and top in ("qt", "ctk"):
                yield f"{module} needs Qt"
            if top == "torch" and not NEED_TORCH & set(parts):
                yield f"{module} needs torch"
            if top in PACKAGES and (top not in (COMMON, parts[0]) or layer(name) > layer(module)):
                yield f"{module} reaches up to {name}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"circle: {error.args[1]}"


def test_imports_run_one_way():
    assert list(violations(read_sources())) == []


@pytest.mark.parametrize(
    ("module", "line", "words"),
    [
        ("lesion_uda.settings", "from . import pipeline", "reaches up"),
        ("lesion_uda.preprocessing.scan", "from ..evaluation import regimes", "reaches up"),
        ("lesion_uda.preprocessing.scan", "from .. import files", "reaches up"),
        ("mr_lesion_common.io.dicom.frames", "def f():\n    from ... import images", "circle"),
        ("mr_lesion_common.geometry", "import lesion_uda.settings", "reaches up"),
        ("prostate_localization.classifier.crf", "from ..slicer_module import stack", "needs Slicer"),
    ],
)
def test_a_wrong_import_is_caught(module, line, words):
    assert any(words in violation for violation in violations(read_sources() | {module: line}))


@pytest.mark.parametrize("package", sorted(set(PACKAGES) - {COMMON}))
def test_panels_and_pipelines_load_without_what_slicer_lacks(package):
    sources, seen, waiting = read_sources(), set(), {f"{package}.{name}" for name in TORCH_FREE}
    while waiting:
        seen |= waiting
        waiting = {
            name for module in waiting & set(sources) for name in imports(module, sources, at_start=True)
        } - seen
    assert not {name.partition(".")[0] for name in seen} & {"torch", "sklearn", "matplotlib", "highdicom"}
