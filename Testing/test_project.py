"""The layout: which way imports run, and what is packaged."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

PACKAGES = {
    "mr_lesion_common": ROOT / "mr_lesion_common",
    "prostate_localization": ROOT / "ProstateCancerLocalization" / "prostate_localization",
    "lesion_uda": ROOT / "LesionTestTimeUDA" / "lesion_uda",
}
LAYERS = {
    "widget": 5,
    "self_test": 5,
    "logic": 4,
    "cli": 4,
    "files": 3,
    "evaluation": 3,
    "regimes": 3,
    "pipeline": 2,
}
QT_FREE = {"logic", "sequences", "nodes", "segments", "review", "dependencies"}
SOURCES = [(name, path) for name, folder in PACKAGES.items() for path in sorted(folder.rglob("*.py"))]


def imports(path):
    """(is relative, dotted name) of each import."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield bool(node.level), node.module or ""


def shipped(folder):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.suffix in (".py", ".json", ".safetensors", ".ui", ".png")
    }


def test_imports_run_one_way():
    for package, path in SOURCES:
        inside_slicer = "slicer_module" in path.parts
        for relative, name in imports(path):
            top = name.partition(".")[0]
            assert inside_slicer or not (top in ("slicer", "vtk", "qt", "ctk") or "slicer_module" in name), (
                path
            )
            assert path.stem not in QT_FREE or top not in ("qt", "ctk"), path
            assert top != "torch" or (package == "lesion_uda" and not inside_slicer), path
            assert top not in PACKAGES or top == "mr_lesion_common", path
            assert not relative or LAYERS.get(top, 0) <= LAYERS.get(path.stem, 0), path


@pytest.mark.parametrize("name", ["mr_lesion_common", "ProstateCancerLocalization", "LesionTestTimeUDA"])
def test_cmake_lists_each_file_once(name):
    listed = re.findall(r"^    (\S+\.\w+)$", (ROOT / name / "CMakeLists.txt").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(shipped(ROOT / name))


def test_the_index_entry_and_cmake_agree_on_dependencies():
    [needed] = json.loads((ROOT / "MRLesionTools.json").read_text())["build_dependencies"]
    assert f'EXTENSION_DEPENDS "{needed}"' in (ROOT / "CMakeLists.txt").read_text()


def test_a_prostate_prediction_needs_only_what_slicer_bundles(pelvis_files, tmp_path):
    blocked = "sklearn", "torch", "matplotlib", "tqdm", "highdicom", "psutil", "nibabel", "safetensors"
    code = f"import sys, prostate_localization.cli as c; sys.exit(c.main() or set({blocked}) & set(sys.modules) or 0)"
    options = ["--adc", pelvis_files["adc"], "--t2", pelvis_files["t2"], "--pz", pelvis_files["pz"]]
    subprocess.run([sys.executable, "-c", code, "predict", *options, "-o", tmp_path / "out"], check=True)
    assert (tmp_path / "out" / "report.html").exists()


def test_the_logic_classes_do_not_import_torch():
    code = "import sys, lesion_uda.slicer_module.logic, lesion_uda.estimate; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_wheel_holds_every_file_and_runs_away_from_the_checkout(pelvis_files, tmp_path):
    shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "demo-output*", "*.egg-info")
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, tmp_path / "source"],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    for name, folder in PACKAGES.items():
        assert shipped(tmp_path / "site" / name) == shipped(folder)
    commands = next((tmp_path / "site").glob("*.dist-info/entry_points.txt")).read_text()
    assert "lesion-uda" in commands and "prostate-localization" in commands
    options = ["predict", "--adc", pelvis_files["adc"], "--pz", pelvis_files["pz"], "-o", "out"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run(
        [sys.executable, "-m", "prostate_localization.cli", *options],
        cwd=tmp_path,
        env=environment,
        check=True,
    )
    assert (tmp_path / "out" / "lesions.csv").exists()
