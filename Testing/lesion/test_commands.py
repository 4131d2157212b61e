import json
import shutil

import numpy as np
import safetensors.torch

from dicom_support import write_series
from lesion_uda.cli import main
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import REGIMES, SHIPPED_MODEL, Decision
from mr_lesion_common.images import read_image
from support import array, overlap, read_csv


def run(*arguments):
    return main(list(map(str, arguments)))


def test_segment_picks_the_flair_from_a_study_and_writes_every_output(head, tmp_path, capsys):
    write_series(
        tmp_path / "study", head["flair"], SeriesDescription="t2_tirm_tra_dark-fluid", SeriesNumber=4
    )
    write_series(tmp_path / "study", head["flair"][:, :, :3], SeriesDescription="T1 FLAIR", SeriesNumber=2)
    assert (
        run(
            "segment",
            tmp_path / "study",
            "--steps",
            3,
            "--seed",
            7,
            "--device",
            "cuda",
            "-o",
            tmp_path / "out",
        )
        == 0
    )
    assert "FLAIR: series 4" in capsys.readouterr().out
    images = {
        name: read_image(tmp_path / f"out/{name}.nii.gz")
        for name in ("probability", "lesions", "unadapted", "uncertainty")
    }
    assert all(image.IsSameImageGeometryAs(head["flair"], 1e-4, 1e-4) for image in images.values())
    assert overlap(images["lesions"], head["lesion"]) > 0.7
    probability, doubt = array(images["probability"]), array(images["uncertainty"])
    assert doubt.max() <= 1 and doubt[np.abs(probability - 0.5) < 0.1].min() > 0.9
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["seed"] == 7 and record["lesions"] == len(read_csv(tmp_path / "out/lesions.csv"))
    assert (tmp_path / "out/lesions.seg.dcm").exists()


def test_bad_settings_and_models_are_refused(head_files, tmp_path, refused):
    options = ["segment", head_files["flair"]]
    assert "needs source scans" in refused(main, *options, "--adapt", "paper")
    assert "is not a file" in refused(main, *options, "--model", tmp_path)
    model, weights = tmp_path / "model.safetensors", safetensors.torch.load_file(SHIPPED_MODEL)
    for content, words in (
        (SHIPPED_MODEL.read_bytes()[:-999], "damaged"),
        (safetensors.torch.save(weights), "not a model for this job"),
        (SHIPPED_MODEL.read_bytes().replace(b'version\\": 2', b'version\\": 9'), "newer release"),
    ):
        model.write_bytes(content)
        assert words in refused(main, *options, "--model", model)


def test_a_trained_model_records_its_data_and_runs_the_paper_s_adaptation(
    head_cohort, head_files, tmp_path, capsys
):
    assert run("train", head_cohort, "--widths", 4, 8, "--steps", 2, "-o", tmp_path / "m") == 0
    model = load_model(tmp_path / "m")
    assert model.network.architecture.widths == (4, 8) and model.training[0]["people"] == 2
    assert model.decision == Decision(), "what was tuned for the compact network does not apply"
    options = [
        "--adapt",
        "paper",
        "--model",
        SHIPPED_MODEL,
        "--source",
        head_cohort,
        "--steps",
        1,
        "--batch",
        1,
    ]
    assert run("segment", head_files["flair"], *options, "-o", tmp_path / "out") == 0
    assert "This will take about" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "out"]


def test_evaluate_runs_all_five_regimes(head_cohort, tmp_path, refused):
    assert run("evaluate", head_cohort, "--steps", 1, "--batch", 2, "-o", tmp_path / "out") == 0
    summary = read_csv(tmp_path / "out/summary.csv")
    assert tuple(row["Method"] for row in summary) == REGIMES
    assert all(float(row["Dice"]) > 0.5 and 1 <= float(row["Rank"]) <= 5 for row in summary)
    assert len(read_csv(tmp_path / "out/cases.csv")) == 10
    assert "would leak" in refused(main, "evaluate", head_cohort, "--source", head_cohort)


def test_a_batch_goes_on_past_a_bad_case(head_cohort, tmp_path):
    shutil.copytree(head_cohort, tmp_path / "cohort")
    (tmp_path / "cohort/sub-1/flair.nii.gz").write_text("not an image")
    assert run("batch", tmp_path / "cohort", "--adapt", "none", "--workers", 1, "-o", tmp_path / "out") == 1
    assert [row["Status"] for row in read_csv(tmp_path / "out/summary.csv")] == ["failed", "done"]
