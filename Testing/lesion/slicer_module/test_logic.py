import numpy as np
import pytest
import slicer

from lesion_uda.settings import Settings
from lesion_uda.slicer_module.logic import LesionTestTimeUDALogic
from lesion_uda.slicer_module.self_test import check_phantom
from mr_lesion_common.errors import InputError
from mr_lesion_common.slicer_module import nodes
from support import overlap, read_csv


def test_the_self_test_passes_on_real_mrml_and_shows_the_changes(scene):
    logic = LesionTestTimeUDALogic(scene)
    check_phantom(logic)
    assert logic.suggest().GetName() == "Phantom FLAIR"
    assert "Before adaptation" in nodes.segment_names(scene.GetFirstNodeByName("MS lesions changes")).values()


def test_logic_works_in_any_voxel_order_under_a_non_ascii_temporary_folder(
    scene, head, tmp_path, monkeypatch
):
    import SimpleITK as sitk

    (tmp_path / "临时 é").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "临时 é"))
    logic, flair = (
        LesionTestTimeUDALogic(scene),
        nodes.add_volume(scene, sitk.DICOMOrient(head["flair"], "ASL"), "Größe"),
    )
    before = slicer.util.arrayFromVolume(flair).copy()
    review = logic.segment(flair, Settings("none"), brain=nodes.add_volume(scene, head["brain"], "brain"))
    assert overlap(review.result().lesions, head["lesion"]) > 0.7
    assert np.array_equal(slicer.util.arrayFromVolume(flair), before)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
    with pytest.raises(InputError, match="is not a file"):
        logic.segment(flair, Settings(model=tmp_path))


def test_two_visits_are_compared_and_their_changes_reviewed(scene, tmp_path):
    logic = LesionTestTimeUDALogic(scene)
    earlier, later = logic.load_phantom_visits()
    review = logic.compare(earlier, later, Settings("none"))
    assert [row["Change"] for row in review.listed] == ["new", "enlarged", "resolved"]
    review.judge(1, "rejected")
    assert logic.reopen(review.node).headline == "1 enlarged since the earlier scan; 1 resolved."
    review.export(tmp_path / "out")
    assert [row["Lesion"] for row in read_csv(tmp_path / "out/changes.csv")] == ["2", "3"]
    with pytest.raises(InputError, match="the FLAIR itself"):
        logic.compare(later, later)
