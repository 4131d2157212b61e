import numpy as np
import pytest

import tasks
from mr_lesion_common.errors import InputError, JobFailed
from mr_lesion_common.execution.job import Job
from mr_lesion_common.io.provenance import Provenance
from support import array


def test_images_and_text_cross_intact_whatever_the_locale(pelvis, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    steps = []
    image = Job(tasks.echo, pelvis["t2"]).wait(steps.append)
    assert np.array_equal(array(image), array(pelvis["t2"]))
    assert Provenance.of(image) == Provenance.of(pelvis["t2"])
    assert steps[-1].message == "Größe 大小"


def test_cancel_ends_the_child_and_leaves_no_files(tmp_path):
    job, steps = Job(tasks.count, tmp_path / "out"), []
    while len(steps) < 3:
        job.poll(steps.append)
    job.cancel()
    job.process.wait(10)
    assert not any(tmp_path.iterdir())


def test_stopping_early_keeps_the_result_so_far(tmp_path):
    job = Job(tasks.count, tmp_path / "out")
    job.stop_early()
    assert job.wait() < 500


@pytest.mark.parametrize(
    ("how", "kind", "words"),
    [
        ("input", InputError, "Fix it"),
        ("memory", JobFailed, "out of memory"),
        ("crash", JobFailed, "abruptly"),
    ],
)
def test_failures_come_back_readable(how, kind, words):
    with pytest.raises(kind, match=words):
        Job(tasks.fail, how).wait()


def test_a_bug_in_the_child_comes_with_its_traceback():
    with pytest.raises(JobFailed, match=r"Unexpected KeyError.*tasks.py:\d+$"):
        Job(tasks.fail, "unknown").wait()
