"""The Logic class on Slicer's real MRML."""

import numpy as np
import pytest
import slicer
import vtk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import affine, mask_points, on_grid
from mr_lesion_common.images import read_image
from mr_lesion_common.slicer_module import nodes, segments
from prostate_localization.channels import guess_role
from prostate_localization.maps.brix import brix
from prostate_localization.pipeline import predict
from prostate_localization.slicer_module.logic import ProstateCancerLocalizationLogic
from prostate_localization.slicer_module.self_test import check_phantom
from support import array, open_scene, overlap, read_csv, shifted


@pytest.fixture
def logic(scene):
    return ProstateCancerLocalizationLogic(scene)


@pytest.fixture
def inputs(logic):
    return logic.load_phantom()


def erase_a_slice(review):
    [entry] = review.entries()
    layer = review.segmentation.GetBinaryLabelmapInternalRepresentation(review.segment_id(entry.number))
    vtk.util.numpy_support.vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(
        layer.GetDimensions()[::-1]
    )[1] = 0
    review.refresh()


def file_under(scene, node, patient):
    tree = nodes.hierarchy(scene)
    study = tree.CreateStudyItem(tree.CreateSubjectItem(tree.GetSceneItemID(), patient), "study")
    tree.SetItemParent(nodes.item(node), study)


def test_the_self_test_passes(logic):
    check_phantom(logic)


def test_nodes_give_what_images_give(logic, inputs, channels, pelvis):
    review, expected = logic.predict(**inputs), predict(channels, pelvis["pz"])
    assert np.allclose(
        slicer.util.arrayFromVolume(review.probability), array(expected.probability), atol=1e-4
    )
    assert np.allclose(affine(nodes.read_volume(review.probability)), affine(pelvis["pz"]), atol=1e-4)
    assert overlap(review.result().lesions, expected.lesions) == 1
    segment = review.segmentation.GetSegmentation().GetNthSegment(0)
    assert "4147007" in segments.tag(segment, "TerminologyEntry")
    assert segments.tag(segment, "DICOM.SegmentAlgorithmType") == "AUTOMATIC"


def test_a_parent_transform_is_honoured(logic, inputs, scene, pelvis):
    expected = logic.predict(**inputs).result()
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = np.eye(4)
    matrix[:3, 3] = (40, 0, -25)
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    inputs["adc"] = nodes.add_volume(scene, shifted(pelvis["adc"], (40, 0, 25)), "moved")
    inputs["adc"].SetAndObserveTransformNodeID(transform.GetID())
    assert overlap(logic.predict(**inputs).result().lesions, expected.lesions) > 0.99


@pytest.mark.parametrize("linear", [True, False])
def test_a_shear_or_a_warp_is_resampled(scene, pelvis, linear):
    shear = vtk.vtkTransform()
    shear.SetMatrix([1, 0.3, 0, 5, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1])
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for corner in np.ndindex(2, 2, 2):
        source.InsertNextPoint(np.multiply(corner, 100) - 50)
    shear.TransformPoints(source, target)
    warp = vtk.vtkThinPlateSplineTransform()
    warp.SetBasisToR()
    warp.SetSourceLandmarks(source)
    warp.SetTargetLandmarks(target)
    transform, node = (
        scene.AddNewNodeByClass("vtkMRMLTransformNode"),
        nodes.add_volume(scene, pelvis["lesion"], "mask"),
    )
    transform.SetAndObserveTransformToParent(shear if linear else warp)
    node.SetAndObserveTransformNodeID(transform.GetID())
    before, after = (
        mask_points(image).mean(0) * (-1, -1, 1) for image in (pelvis["lesion"], nodes.read_volume(node))
    )
    assert np.allclose(after, shear.TransformPoint(before), atol=0.7)


def test_wrong_kinds_of_node_and_other_patients_are_refused(logic, inputs, scene, pelvis):
    for node in (
        nodes.add_volume(scene, pelvis["pz"], "labels"),
        scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode"),
    ):
        with pytest.raises(InputError, match="not a scalar volume"):
            logic.predict(**inputs | {"adc": node})
    with pytest.raises(InputError, match="PZ mask is empty"):
        logic.predict(**inputs | {"pz": logic.new_pz(inputs["t2"])[0]})
    with pytest.raises(InputError, match="is not a file"):
        logic.check({"adc": inputs["adc"]}, inputs["pz"], ["no-such-folder"])
    file_under(scene, inputs["t2"], "one")
    file_under(scene, inputs["adc"], "another")
    with pytest.raises(InputError, match="different patients"):
        logic.predict(**inputs)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("4: t2_tse_tra", "t2"),
        ("t2_tse_sag", None),
        ("Cor T2 FSE", None),
        ("ep2d_diff_tra_DYNDIST_ADC", "adc"),
        ("eADC", None),
        ("ep2d_diff_tra_DYNDISTCALC_BVAL", "hbv"),
        ("DWI b1500", "hbv"),
        ("DWI b800", None),
        ("K-trans", "ktrans"),
        ("IAUC60", "iauc60"),
    ],
)
def test_roles_are_told_from_names(name, role):
    assert guess_role(name) == role


def test_suggestions_stay_in_one_study_and_never_guess(logic, inputs, scene, pelvis):
    logic.predict(**inputs)
    assert logic.suggest() == inputs | {"pz": (inputs["pz"], logic.pz_segment(inputs["pz"]))}
    second = nodes.add_volume(scene, pelvis["adc"], "ADC again")
    assert "adc" not in logic.suggest()
    file_under(scene, second, "another")
    assert logic.suggest()["adc"] is second and "t2" not in logic.suggest()


def test_the_table_and_export_follow_an_edit_that_no_new_run_overwrites(logic, inputs, tmp_path):
    review = logic.predict(**inputs)
    before = review.listed[0]["Volume (mL)"]
    erase_a_slice(review)
    after = review.table.GetTable().GetColumnByName("Volume (mL)").GetValue(0)
    assert after < before and review.listed[0]["Review"] == "edited"
    logic.adjust(review, sensitivity=1.0)
    review.discard()
    review.export(tmp_path / "out")
    assert float(read_csv(tmp_path / "out/lesions.csv")[0]["Volume (mL)"]) == pytest.approx(after, rel=1e-4)
    assert np.count_nonzero(array(read_image(tmp_path / "out/lesions.nii.gz")) == 1) == len(
        review.entries()[0].voxels
    )


def test_a_rejected_lesion_stays_out_until_it_is_accepted(logic, inputs):
    review = logic.predict(**inputs)
    volume = review.result().volume_ml
    review.judge(1, "rejected")
    logic.adjust(review, sensitivity=0.5)
    assert review.table.GetNumberOfRows() == review.segmentation.GetSegmentation().GetNumberOfSegments() == 0
    review.judge(1, "accepted")
    assert review.result().volume_ml == volume and review.listed[0]["Review"] == "accepted"


def test_an_untouched_result_is_discarded_whole(logic, inputs, scene):
    before = scene.GetNumberOfNodesByClass("vtkMRMLStorableNode")
    logic.predict(**inputs).discard()
    assert scene.GetNumberOfNodesByClass("vtkMRMLStorableNode") == before


def test_a_result_survives_saving_the_scene(logic, inputs, scene, tmp_path):
    review = logic.predict(**inputs)
    erase_a_slice(review)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    other = open_scene(tmp_path / "scene.mrb", tmp_path)
    logic = ProstateCancerLocalizationLogic(other)
    again = logic.reopen(other.GetNodeByID(review.node.GetID()))
    assert again.listed == [pytest.approx(row) for row in review.listed]
    logic.adjust(again, slice=8)
    assert np.flatnonzero(slicer.util.arrayFromVolume(again.probability).any((1, 2))).tolist() == [8]


def test_dce_maps_are_made_from_a_sequence(logic, scene, pelvis):
    grid, sequence = pelvis["adc"][:12, :12, :4], scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    sequence.SetIndexUnit("ms")
    for second in range(0, 200, 8):
        frame = on_grid(array(grid) * np.float32(1 + brix((second - 30) / 60, 1.5, 3.0, 0.1)), grid)
        sequence.SetDataNodeAtValue(nodes.add_volume(scene, frame, "frame"), str(second * 1000))
    assert np.allclose(slicer.util.arrayFromVolume(logic.make_maps("dce", sequence)["kep"]), 3, rtol=0.05)
    with pytest.raises(InputError, match="not by b-value"):
        logic.make_maps("dwi", sequence)


def test_maps_are_made_from_a_sequence_as_the_dicom_module_loads_it(logic, scene, pelvis):
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    sequence.SetIndexName("")
    sequence.SetIndexUnit("")
    attributes = {
        "FrameLabels": "0.0,1000000800.0",
        "FrameIdentifyingDICOMTagName": "GE.B-value",
        "FrameIdentifyingDICOMTagUnits": "sec/mm2",
    }
    for key, value in attributes.items():
        sequence.SetAttribute(f"MultiVolume.{key}", value)
    for index, b in enumerate((0, 800)):
        frame = on_grid(np.exp(array(pelvis["adc"]) * np.float32(-b * 1e-6)), pelvis["adc"])
        sequence.SetDataNodeAtValue(
            nodes.add_volume(scene, frame, "DWI b1400 - 2 frames Volume Sequence"), str(index)
        )
    assert "hbv" not in logic.suggest()
    assert np.allclose(
        slicer.util.arrayFromVolume(logic.make_maps("dwi", sequence)["adc"]), array(pelvis["adc"]), atol=1
    )
