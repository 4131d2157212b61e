import signal
from functools import partial

import numpy as np
import pytest
import torch

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.network.architecture import Architecture
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.schedule import Schedule
from mr_lesion_common.network.training import train_network
from tasks import train_without_end


def train(checkpoint=None, interrupt_at=None):
    seen = []

    def losses(network, random):
        loss = network(random.normal(2, 1, 8, 8)).square().mean()
        seen.append(random.step)
        if random.step == interrupt_at:
            signal.raise_signal(signal.SIGINT)
        return {"loss": loss}

    network, _ = train_network(
        Architecture((2, 3)), losses, Schedule(6), torch.device("cpu"), checkpoint=checkpoint
    )
    return np.concatenate([value.ravel() for value in network.weights.values()]), seen


@pytest.mark.parametrize("moment", ["forward", "update"])
def test_a_run_resumed_after_ctrl_c_equals_an_unbroken_one(tmp_path, monkeypatch, request, moment):
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    checkpoint, step = Checkpoint(tmp_path / "checkpoint", "run"), torch.optim.AdamW.step
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if moment == "update":
            patch.setattr(
                torch.optim.AdamW, "step", lambda self: (signal.raise_signal(signal.SIGINT), step(self))
            )
        train(checkpoint, interrupt_at=3)
    resumed, seen = train(checkpoint)
    assert seen[0] == (3 if moment == "forward" else 1) and np.array_equal(resumed, train()[0])
    with pytest.raises(InputError, match="other scans or settings"):
        train(Checkpoint(checkpoint.path, "another"))


def test_cancelling_the_job_saves_the_checkpoint(tmp_path):
    job, steps = Job(train_without_end, tmp_path / "checkpoint"), []
    while len(steps) < 5:
        job.poll(steps.append)
    job.cancel()
    job.process.wait(10)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]
