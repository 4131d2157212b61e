"""What is packaged, and what it needs."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import PACKAGES, ROOT


def shipped(folder):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.suffix in (".py", ".json", ".safetensors", ".ui", ".png")
    }


@pytest.mark.parametrize("name", ["mr_lesion_common", "ProstateCancerLocalization", "LesionTestTimeUDA"])
def test_cmake_lists_each_file_once(name):
    listed = re.findall(r"^    (\S+\.\w+)$", (ROOT / name / "CMakeLists.txt").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(shipped(ROOT / name))


def test_the_index_entry_and_cmake_agree_on_dependencies():
    [needed] = json.loads((ROOT / "MRLesionTools.json").read_text())["build_dependencies"]
    assert f'EXTENSION_DEPENDS "{needed}"' in (ROOT / "CMakeLists.txt").read_text()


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


@pytest.mark.parametrize("job", ["prostate", "ms", "change"])
def test_a_first_result_needs_only_what_slicer_bundles(job, pelvis_files, head_files, tmp_path):
    package, options = {
        "prostate": (
            "prostate_localization",
            ["predict", *(f"--{role}={pelvis_files[role]}" for role in ("t2", "adc", "pz"))],
        ),
        "change": ("lesion_uda", ["compare", head_files["flair"], head_files["flair"], "--adapt", "none"]),
        "ms": ("lesion_uda", ["segment", head_files["flair"], "--adapt", "none"]),
    }[job]
    absent = (
        "sklearn",
        "torch",
        "matplotlib",
        "tqdm",
        "highdicom",
        "psutil",
        "nibabel",
        "safetensors",
        "threadpoolctl",
    )
    for name in absent:
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    subprocess.run([sys.executable, "-m", f"{package}.cli", *options, "-o", "out"], cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "report.html").exists()
