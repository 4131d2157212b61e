from importlib.util import find_spec

import pytest

from lesion_uda import phantom as head_phantom
from prostate_localization import phantom as pelvis_phantom
from support import CHANNELS, DATA, write_case

# Slicer's MRML is built for Slicer's own Python alone, on which `make test` runs these.
collect_ignore_glob = [] if find_spec("slicer") else ["*/slicer_module", "test_formats.py"]


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real scans are not here; set DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def pelvis():
    return pelvis_phantom.make_phantom()


@pytest.fixture(scope="session")
def channels(pelvis):
    return {name: pelvis[name] for name in CHANNELS}


@pytest.fixture(scope="session")
def pelvis_files(pelvis, tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("pelvis"), pelvis)


@pytest.fixture(scope="session")
def head():
    return head_phantom.make_phantom()


@pytest.fixture(scope="session")
def visits():
    return head_phantom.make_visits()


@pytest.fixture(scope="session")
def head_files(head, tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("head"), head)


@pytest.fixture(scope="session")
def head_cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    for seed, name in enumerate(("sub-1", "sub-2")):
        write_case(folder / name, head_phantom.make_phantom(seed + 1, spacing=(1, 1, 10)))
    return folder


@pytest.fixture
def scene():
    import slicer

    scene = slicer.vtkMRMLScene()
    yield scene
    scene.Clear()


@pytest.fixture
def refused(tmp_path, capfd):
    """Run a command that must fail as bad input does, and return its one message."""

    def run(main, *arguments):
        place = tmp_path / "refused"
        place.mkdir(exist_ok=True)
        capfd.readouterr()
        assert main([*map(str, arguments), "-o", str(place / "out")]) == 2
        [message] = capfd.readouterr().err.splitlines()
        assert not any(place.iterdir())
        return message

    return run
