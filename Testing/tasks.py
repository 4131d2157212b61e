"""Functions for child processes to run in tests."""

import json
import os
import time

from mr_lesion_common.errors import InputError, StopEarly
from mr_lesion_common.io.output import atomic_folder
from mr_lesion_common.progress import Step


def echo(value, *, progress):
    os.write(1, "ü\n".encode("cp1252"))
    progress(Step("Größe 大小"))
    return value


def count(folder, *, progress):
    with atomic_folder(folder):
        try:
            for done in range(3000):
                progress(Step("Counting", done, 3000, stoppable=True))
                time.sleep(0.02)
        except StopEarly:
            return done


def fail(how, *, progress):
    if how == "crash":
        os._exit(9)
    raise {"input": InputError("Bad thing. Fix it."), "memory": MemoryError()}[how]


def case_task(case, output):
    """What a case does is in its name."""
    marker = case.folder / ".started"
    first = not marker.exists()
    marker.write_text(str(os.getpid()))
    if case.name == "crash" or (case.name == "once" and first):
        os._exit(9)
    if case.name == "bad":
        raise InputError("=Bad thing. Fix it.")
    with atomic_folder(output) as scratch:
        record = {
            "lesions": 1,
            "volume_ml": 2.0,
            "warnings": [],
            "threads": os.environ.get("OMP_NUM_THREADS"),
        }
        (scratch / "run.json").write_text(json.dumps(record))


def train_without_end(checkpoint, *, progress):
    from mr_lesion_common.network import training

    training.train_network(
        training.Architecture((2, 3)),
        lambda network, random: {"loss": network(random.normal(2, 1, 8, 8)).square().mean()},
        training.Schedule(10**9),
        training.torch.device("cpu"),
        progress=progress,
        checkpoint=training.Checkpoint(checkpoint, "run"),
    )
