"""Runs the self-tests and the tests of Testing/panels in the Slicer that SLICER names."""

import os

import pytest

from support import ROOT, run_in_slicer


@pytest.mark.skipif(not os.environ.get("SLICER"), reason="set SLICER to Slicer's launcher to test the panels")
@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "Testing/panels").glob("*_tests.py")))
def test_inside_slicer(name):
    done = run_in_slicer(f"import driving; driving.run('{name}')")
    assert done.returncode == 0 and "All passed" in done.stdout, done.stdout
