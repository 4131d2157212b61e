import os
import signal
import subprocess
import sys
import time

import pytest
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.command import CommandLine
from mr_lesion_common.io.output import atomic_folder, display, write_csv
from mr_lesion_common.reporting import page
from support import read_csv

SLOW_COMMAND = """
import sys, time
from mr_lesion_common.execution.command import CommandLine
from mr_lesion_common.io.output import atomic_folder

def slow(arguments, progress):
    with atomic_folder(arguments.output) as scratch:
        (scratch / "half").write_text("half")
        time.sleep(60)

command = CommandLine("slow", "")
command.add("go", slow, "")
sys.exit(command.run(None))
"""


def test_an_earlier_result_is_never_replaced(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"), atomic_folder(tmp_path):
        pass
    assert (tmp_path / "mine.txt").read_text() == "mine"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_command_leaves_no_half_result(tmp_path, name):
    command = [sys.executable, "-c", SLOW_COMMAND, "go", "-o", tmp_path / "out"]
    process = subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not any(tmp_path.glob(".*/out/half")):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(getattr(signal, name))
    status = process.wait(20)
    assert not (tmp_path / "out").exists()
    if name == "SIGKILL":  # Nothing can tidy up but the next run.
        with atomic_folder(tmp_path / "out"):
            pass
        (tmp_path / "out").rmdir()
    else:
        assert status == 130
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")
def test_a_full_disk_gives_a_message_and_no_result(pelvis_files, tmp_path):
    import resource

    options = ["predict", "--adc", pelvis_files["adc"], "--pz", pelvis_files["pz"], "-o", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-m", "prostate_localization.cli", *options],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "free space" in done.stderr and "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", [{"a": "=SUM(1,2)", "b": -1.5, "c": 'say "é",\nthen'}], "abc")
    assert read_csv(tmp_path / "t.csv") == [{"a": "'=SUM(1,2)", "b": "-1.5", "c": 'say "é",\nthen'}]


def test_text_stays_text_in_a_page(tmp_path):
    text = "<script>x</script>"
    parts = [
        page.heading(text),
        page.paragraph(text),
        page.table([{text: text}]),
        page.facts({text: {text: [text]}}),
    ]
    page.write_page(tmp_path / "p.html", text, parts)
    html = (tmp_path / "p.html").read_text("utf-8")
    assert "<script>" not in html and html.count("not a medical device") == 1


def test_a_folder_that_exists_stays_the_same_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with atomic_folder(".") as scratch:
        (scratch / "run.json").touch()
    assert os.listdir(".") == ["run.json"]


@pytest.mark.parametrize("exists", [False, True])
def test_the_loser_of_a_race_is_told_that_the_folder_is_taken(tmp_path, exists):
    if exists:
        (tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="Choose a new folder"), atomic_folder(tmp_path / "out") as slow:
        with atomic_folder(tmp_path / "out") as quick:
            (quick / "first").touch()
        (slow / "second").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "first"]


def test_lack_of_memory_inside_itk_gives_one_message(capfd):
    command = CommandLine("test", "")
    command.add("run", lambda *_: sitk.Image([2**16] * 3, sitk.sitkFloat32), "")
    assert command.run(["run", "-o", "out"]) == 1
    assert capfd.readouterr().err.startswith("test: The computer ran out of memory")


@pytest.mark.parametrize(
    ("value", "shown"), [(0.0004, "0.0004"), (0.0, "0.000"), (0.256, "0.26"), (12.34, "12.3"), (250.4, "250")]
)
def test_a_number_is_shown_to_about_three_figures_and_a_small_one_never_as_zero(value, shown):
    assert display(value) == shown
