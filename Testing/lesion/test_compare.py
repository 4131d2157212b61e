import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from dicom_support import write_series
from lesion_uda.cli import main
from lesion_uda.phantom import make_phantom
from lesion_uda.pipeline import compare
from lesion_uda.settings import Settings
from mr_lesion_common.errors import InputError
from mr_lesion_common.images import read_image
from support import array, overlap, read_csv, shifted, write_case
from visit_support import motion, rescanned

NONE = Settings("none")
EXPECTED = {"new": 1, "enlarged": 1, "shrunk": 0, "resolved": 1}
NOTHING = dict.fromkeys(EXPECTED, 0)


def ball(radius):
    return pytest.approx(4 / 3 * np.pi * radius**3 / 1000, rel=0.35)


def test_each_change_is_named_and_measured_at_both_visits(change):
    assert [(row["Change"], row["Earlier (mL)"], row["Later (mL)"]) for row in change.table] == [
        ("new", 0, ball(4.5)),
        ("enlarged", ball(6), ball(8.5)),
        ("resolved", ball(4.5), 0),
    ]
    assert change.headline() == "1 new, 1 enlarged since the earlier scan; 1 resolved."


def test_a_lesion_that_did_not_change_is_drawn_the_same_twice(change, visits):
    earlier, later = (array(change.images()[name]) for name in ("earlier_lesions", "lesions"))
    stable = [number for number, track in change.tracks.items() if track.word == "stable"]
    assert len(stable) == 3 and all(np.array_equal(earlier == number, later == number) for number in stable)
    assert overlap(change.images()["lesions"], visits[1]["lesion"]) > 0.8
    assert overlap(change.images()["earlier_lesions"], visits[0]["lesion"]) > 0.75


def test_swapping_the_scans_mirrors_the_answer_wherever_they_lie(visits):
    later = sitk.DICOMOrient(shifted(visits[0]["flair"], (80, -120, 45)), "PIR")
    assert compare(visits[1]["flair"], later, NONE).counts() == {
        "new": 1,
        "enlarged": 0,
        "shrunk": 1,
        "resolved": 1,
    }


@pytest.mark.parametrize("slabs", [(1, 1, 6), (4, 1, 1)])
def test_other_slices_and_planes_are_no_change(slabs):
    thin = make_phantom(spacing=(1, 1, 1))["flair"]
    assert compare(sitk.BinShrink(thin, slabs), sitk.BinShrink(thin, (1, 1, 3)), NONE).counts() == NOTHING


def test_a_real_scan_against_a_moved_copy_shows_no_change(data):
    flair, rng = read_image(data / "ms/tabriz/sub-09/flair.nii.gz"), np.random.default_rng(5)
    assert compare(flair, rescanned(flair, motion(flair, rng), rng), NONE).counts() == NOTHING


def test_tissue_that_one_scan_lacks_is_not_compared_and_never_new(visits):
    result = compare(visits[0]["flair"][:, :, :30], visits[0]["flair"], NONE)
    assert result.counts() == NOTHING
    assert "at its top, which only the later scan covers" in result.record["warnings"][0]
    assert [track.word for track in result.tracks.values()].count("not compared") >= 2


def test_a_rejected_or_drawn_change_is_measured_anew(change):
    edited = replace(
        change, voxels={2: change.voxels[2], 9: np.add(np.argwhere(np.ones((1, 3, 3))), (15, 110, 110))}
    )
    assert [track.word for track in edited.tracks.values()][::2] == ["enlarged", "stable", "stable"]
    assert edited.tracks[9].word in ("new", "resolved") and sum(edited.counts().values()) == 2
    assert np.count_nonzero(array(edited.images()["change"])) == len(change.voxels[2]) + 9


def test_adapting_to_both_keeps_the_change(visits):
    steps = []
    result = compare(visits[0]["flair"], visits[1]["flair"], Settings(steps=4), progress=steps.append)
    [preview] = [step.preview for step in steps if step.preview]
    assert result.counts() == preview.counts() == EXPECTED
    assert result.record["adaptation"]["kept"] and not preview.record["adaptation"]["kept"]


def test_another_person_and_another_contrast_are_refused(visits):
    with pytest.raises(InputError, match="same brain"):
        compare(make_phantom(1)["flair"], visits[0]["flair"], NONE)
    with pytest.raises(InputError, match="The earlier FLAIR looks T2-weighted"):
        compare(make_phantom(contrast=(0.8, 1.05, 2.4))["flair"], visits[0]["flair"], NONE)


def test_the_command_reads_identity_and_dates_from_dicom(visits, tmp_path, refused):
    for name, visit, tags in (
        ("a", 0, {"StudyDate": "20240301"}),
        ("b", 1, {"StudyDate": "20250301", "StudyInstanceUID": "1.2.5"}),
        ("other", 1, {"StudyDate": "20250301", "PatientID": "another"}),
    ):
        write_series(tmp_path / name, visits[visit]["flair"], SeriesDescription="FLAIR", **tags)
    a, b, out = (str(tmp_path / name) for name in ("a", "b", "out"))
    assert "Swap the two" in refused(main, "compare", b, a)
    assert "different patients" in refused(main, "compare", a, tmp_path / "other")
    assert main(["compare", a, b, "--adapt", "none", "-o", out]) == 0
    assert EXPECTED.items() <= json.loads((tmp_path / "out/run.json").read_text()).items()
    assert [row["Change"] for row in read_csv(tmp_path / "out/changes.csv")] == [
        "new",
        "enlarged",
        "resolved",
    ]
    assert len(read_csv(tmp_path / "out/lesions.csv")) == 6
    kinds = read_image(tmp_path / "out/change.nii.gz")
    assert kinds.IsSameImageGeometryAs(visits[1]["flair"], 1e-3, 1e-4)
    assert np.unique(array(kinds)).tolist() == [0, 1, 2, 4]
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "1 new, 1 enlarged since 2024-03-01" in report and report.count("<figure>") == 3
    assert "Secretname" not in report and (tmp_path / "out/changes.seg.dcm").exists()


def test_a_batch_compares_consecutive_sessions_in_the_order_of_their_numbers(visits, tmp_path):
    for name, visit in (("sub-1_ses-2", 0), ("sub-1_ses-10", 1), ("sub-2_ses-post", 0), ("sub-2_ses-pre", 0)):
        write_case(tmp_path / "cohort" / name, {"flair": visits[visit]["flair"]})
    assert (
        main(
            [
                "batch",
                str(tmp_path / "cohort"),
                "--adapt",
                "none",
                "--workers",
                "1",
                "-o",
                str(tmp_path / "out"),
            ]
        )
        == 1
    )
    later, earlier, _, unclear = read_csv(tmp_path / "out/summary.csv")
    assert (later["Comparison"], later["New"], later["Enlarged"], earlier["New"]) == (
        "sub-1_ses-10_since_ses-2",
        "1",
        "1",
        "",
    )
    assert unclear["Status"] == "not compared" and "order of the sessions" in unclear["Message"]
