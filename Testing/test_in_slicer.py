"""Runs the self-tests and the tests of Testing/panels in the Slicer that SLICER names."""

import os

import pytest

from prostate_localization.cli import main
from prostate_localization.phantom import make_phantom
from support import ROOT, run_in_slicer, write_case

pytestmark = pytest.mark.skipif(
    not os.environ.get("SLICER"), reason="set SLICER to Slicer's launcher to test the panels"
)


def check(name):
    done = run_in_slicer(f"import driving; driving.run('{name}')")
    assert done.returncode == 0 and "All passed" in done.stdout, done.stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "Testing/panels").glob("*_tests.py")))
def test_inside_slicer(name):
    check(name)


def test_a_worklist_is_read_across_a_restart(tmp_path, monkeypatch):
    for seed, name in enumerate("abc"):
        if name == "c":
            assert (
                main(["batch", str(tmp_path / "cohort"), "--workers", "1", "-o", str(tmp_path / "out")]) == 0
            )
        images = make_phantom(seed, lesions=[(13, 14, 0), (-13, 14, 0)])
        write_case(tmp_path / "cohort" / name, {role: images[role] for role in ("adc", "hbv", "pz")})
    monkeypatch.setenv("MRLESION_WORKLIST", str(tmp_path / "out"))
    check("worklist_steps.BeforeRestart")
    check("worklist_steps.AfterRestart")
