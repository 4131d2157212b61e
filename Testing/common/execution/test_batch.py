import json
import os

import distributed
import pytest

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.batch import BatchJob, run_batch
from support import read_csv
from tasks import case_task


def cohort(folder, *names):
    for name in names:
        (folder / "cohort" / name).mkdir(parents=True)
        (folder / "cohort" / name / "note").touch()
    return folder / "cohort"


def statuses(output):
    return {row["Case"]: row["Status"] for row in read_csv(output / "summary.csv")}


def test_neither_a_bad_case_nor_a_crash_stops_the_rest(tmp_path):
    run_batch(
        cohort(tmp_path, "a", "bad", "crash", "d", "e"),
        tmp_path / "out",
        BatchJob(case_task, "", 0.1),
        workers=2,
    )
    assert statuses(tmp_path / "out") == {
        "a": "done",
        "bad": "failed",
        "crash": "failed",
        "d": "done",
        "e": "done",
    }
    assert read_csv(tmp_path / "out/summary.csv")[1]["Message"] == "'=Bad thing. Fix it."


def test_a_batch_shares_the_cores_and_resumes_under_the_same_settings_only(tmp_path):
    folder, output = cohort(tmp_path, "a", "b"), tmp_path / "out"
    run_batch(folder, output, BatchJob(case_task, "one", 0.1), workers=2)
    assert int(json.loads((output / "a/run.json").read_text())["threads"]) <= max(1, os.cpu_count() // 2)
    (folder / "a" / ".started").unlink()
    run_batch(cohort(tmp_path, "c"), output, BatchJob(case_task, "one", 0.1))
    assert not (folder / "a" / ".started").exists()
    assert statuses(output) == dict.fromkeys("abc", "done")
    with pytest.raises(InputError, match="other settings"):
        run_batch(folder, output, BatchJob(case_task, "two", 0.1))


def test_a_cluster_finishes_although_a_worker_dies_mid_run(tmp_path):
    folder = cohort(tmp_path, "a", "bad", "once", "z")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        run_batch(folder, tmp_path / "out", BatchJob(case_task, "", 0.1), scheduler=cluster.scheduler_address)
    assert statuses(tmp_path / "out") == {"a": "done", "bad": "failed", "once": "done", "z": "done"}
