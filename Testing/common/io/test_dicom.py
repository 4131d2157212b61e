import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from dicom_support import write_enhanced, write_series
from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import affine
from mr_lesion_common.images import read_image
from prostate_localization.cli import main
from support import array, mapped, overlap


def assert_same(image, expected):
    assert np.allclose(affine(image), affine(expected), atol=1e-3)
    assert np.abs(array(image) - array(expected)).max() <= 0.51


@pytest.mark.parametrize("options", [{}, {"slopes": (0.25, 0.5, 1)}, {"compress": True}])
def test_a_series_is_read_with_its_rescaling_and_compression(pelvis, tmp_path, options):
    write_series(tmp_path, pelvis["adc"], **options)
    (tmp_path / "notes.txt").write_text("not an image")
    assert_same(read_image(tmp_path), pelvis["adc"])


def test_an_enhanced_file_with_shuffled_frames_is_read(pelvis, tmp_path):
    write_enhanced(tmp_path / "scan", pelvis["adc"], slopes=(0.25, 0.5, 1))
    assert_same(read_image(tmp_path / "scan"), pelvis["adc"])


def test_a_duplicated_slice_counts_once(pelvis, tmp_path):
    paths = write_series(tmp_path, pelvis["adc"])
    shutil.copy(paths[3], tmp_path / "copy")
    again = pydicom.dcmread(paths[5])
    again.SOPInstanceUID = "1.2.99"
    again.save_as(tmp_path / "sent-again")
    assert_same(read_image(tmp_path), pelvis["adc"])


def test_a_missing_slice_is_refused(pelvis, tmp_path):
    write_series(tmp_path, pelvis["adc"])[4].unlink()
    with pytest.raises(InputError, match="slice is missing"):
        read_image(tmp_path)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kept", [400, -1000])
def test_a_truncated_last_slice_is_refused(pelvis, tmp_path, kept, compress):
    last = write_series(tmp_path, pelvis["adc"], compress=compress)[-1]
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        read_image(tmp_path)


def test_the_real_series_match_their_nifti_and_the_real_gap_is_seen(data):
    series = read_image(f"{data}/prostate/dicom/ProstateX-0000#7")
    expected = read_image(data / "prostate/volumes/ProstateX-0000/adc.nii.gz")
    assert np.corrcoef(array(sitk.Resample(series, expected)).ravel(), array(expected).ravel())[0, 1] > 0.999
    with pytest.raises(InputError, match="slice is missing"):
        read_image(data / "prostate/dicom/missing-slice")


@pytest.fixture
def study(pelvis, tmp_path):
    folder = tmp_path / "study"
    write_series(folder / "a", pelvis["t2"], SeriesDescription="t2_tse_tra <b>", SeriesNumber=3)
    write_series(folder / "b", pelvis["adc"], SeriesDescription="ep2d_diff_ADC", SeriesNumber=5)
    write_series(
        folder / "b",
        pelvis["hbv"],
        slopes=(0.01,),
        SeriesDescription="diff",
        DiffusionBValue=1400,
        SeriesNumber=6,
    )
    sagittal = pelvis["t2"][:, :, :3]
    sagittal.SetDirection((0, 0, -1, 1, 0, 0, 0, -1, 0))
    write_series(folder / "c", sagittal, SeriesDescription="T2 TSE", SeriesNumber=2)
    return folder


def test_series_are_picked_from_a_study_and_named_back(study, pelvis_files, tmp_path, capfd):
    assert (
        main(["predict", "--study", str(study), "--pz", str(pelvis_files["pz"]), "-o", str(tmp_path / "out")])
        == 0
    )
    printed = capfd.readouterr()
    assert all(text in printed.out for text in ("T2: series 3", "ADC: series 5", "High-b: series 6"))
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "t2_tse_tra &lt;b&gt;" in report and "2020-01-02" in report
    assert "Secretname" not in report + printed.out + printed.err + (tmp_path / "out/run.json").read_text()


def test_two_series_that_fit_give_a_question_that_a_number_answers(
    study, pelvis, pelvis_files, tmp_path, refused
):
    write_series(
        study / "d", mapped(pelvis["adc"], lambda v: v + 5), SeriesDescription="ADC repeat", SeriesNumber=9
    )
    options = ["predict", "--study", str(study), "--pz", str(pelvis_files["pz"])]
    message = refused(main, *options)
    assert "Which series is the ADC" in message and "series 5" in message and "series 9" in message
    assert main([*options, "--adc", f"{study}#9", "-o", str(tmp_path / "out")]) == 0
    assert "series 9" in json.loads((tmp_path / "out/run.json").read_text())["inputs"][1]["name"]


@pytest.mark.parametrize(
    ("tags", "kind"), [({"PatientID": "other"}, "patients"), ({"StudyInstanceUID": "1.9"}, "studies")]
)
def test_series_of_different_patients_or_studies_are_refused(
    study, pelvis, pelvis_files, tmp_path, refused, tags, kind
):
    write_series(tmp_path / "other", pelvis["adc"], **tags)
    options = ["--t2", study / "a", "--adc", tmp_path / "other", "--pz", pelvis_files["pz"]]
    assert f"different {kind}" in refused(main, "predict", *options)


@pytest.mark.parametrize("write", [write_series, write_enhanced])
def test_dcmqi_reads_the_dicom_seg_back_onto_the_lesion(pelvis, pelvis_files, tmp_path, write):
    write(tmp_path / "t2", sitk.Flip(pelvis["t2"], (False, False, True)))
    options = [
        "--t2",
        tmp_path / "t2",
        "--adc",
        pelvis_files["adc"],
        "--hbv",
        pelvis_files["hbv"],
        "--pz",
        pelvis_files["pz"],
    ]
    assert main(["predict", *map(str, options), "-o", str(tmp_path / "out")]) == 0
    reader = [Path(sys.executable).with_name("segimage2itkimage"), "--outputDirectory", tmp_path]
    subprocess.run(
        [*reader, "--inputDICOM", tmp_path / "out/lesions.seg.dcm"], check=True, capture_output=True
    )
    assert overlap(read_image(tmp_path / "out/lesions.nii.gz"), sitk.ReadImage(str(tmp_path / "1.nrrd"))) == 1
    [segment] = pydicom.dcmread(tmp_path / "out/lesions.seg.dcm").SegmentSequence
    assert segment.SegmentAlgorithmType == "AUTOMATIC"
