"""Series as scanners and anonymisers really write them."""

import json

import numpy as np
import pydicom
import pytest

from dicom_support import write_series
from lesion_uda.naming import is_flair
from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import mask_points
from mr_lesion_common.images import as_mask, read_image
from prostate_localization.channels import guess_role
from prostate_localization.cli import main
from prostate_localization.maps.dwi import diffusion_maps
from prostate_localization.maps.frames import read_diffusion, read_dynamic
from support import array, mapped, overlap, shifted

UID = "1.2.3.4"


def signal(adc, b):
    return mapped(adc, lambda v: 20_000 * np.exp(-b * 1e-6 * v))


def rewrite(paths, change):
    with pydicom.config.disable_value_validation():
        for path in paths:
            change(header := pydicom.dcmread(path))
            header.save_as(path)


@pytest.mark.parametrize("vendor", ["maps inside", "nothing at 0", "a series each"])
def test_diffusion_gives_its_adc_however_it_is_filed(pelvis, tmp_path, vendor):
    adc = pelvis["adc"][:20, :20, :3]
    for b in (0, 400, 800):
        tags = {} if (vendor, b) == ("nothing at 0", 0) else {"DiffusionBValue": b}
        write_series(
            tmp_path, signal(adc, b), SeriesInstanceUID=UID + f".{b}" * (vendor == "a series each"), **tags
        )
    if vendor == "maps inside":
        write_series(
            tmp_path, adc, SeriesInstanceUID=UID, DiffusionBValue=800, ImageType=["DERIVED", "PRIMARY", "ADC"]
        )
    assert np.allclose(array(diffusion_maps(read_diffusion(tmp_path))["adc"]), array(adc), atol=2)


def test_a_dynamic_series_may_say_b_0_on_every_image(pelvis, tmp_path):
    for frame in range(8):
        write_series(
            tmp_path,
            pelvis["adc"][:8, :8, :2],
            SeriesInstanceUID=UID,
            DiffusionBValue=0,
            AcquisitionTime=f"1200{frame * 5:02}",
        )
    assert read_dynamic(tmp_path).axis.tolist() == list(range(0, 40, 5))


def test_files_with_no_pixels_or_no_preamble_do_no_harm(pelvis, tmp_path):
    paths = write_series(tmp_path, pelvis["adc"])
    extra = pydicom.dcmread(paths[0])
    del extra.PixelData, extra.ImagePositionPatient
    extra.SOPClassUID = extra.file_meta.MediaStorageSOPClassUID = "1.3.46.670589.11.0.0.12.2"
    extra.SOPInstanceUID = UID
    extra.save_as(tmp_path / "XX_0001")
    (tmp_path / "DICOMDIR").write_bytes(paths[0].read_bytes()[:201])
    for path in paths:
        path.write_bytes(path.read_bytes()[132:])
    assert np.allclose(array(read_image(tmp_path)), array(pelvis["adc"]), atol=0.51)


def test_a_mosaic_is_refused(pelvis, tmp_path):
    write_series(tmp_path, pelvis["adc"][:, :, :1], ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"])
    with pytest.raises(InputError, match="mosaic"):
        read_image(tmp_path)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("sb2000", "hbv"),
        ("DWIb1400", "hbv"),
        ("DWI b1400 axial [b50]", None),
        ("DWI b1400 axial [multi-b]", "dwi"),
        ("DWI b1400 - 2 frames Volume Sequence", "dwi"),
        ("diffusion axial [b1500]", "hbv"),
        ("Apparent Diffusion Coefficient axial [b1000]", "adc"),
        ("Exponential Apparent Diffusion Coefficient axial [ADC]", None),
        ("dADC axial [eADC]", None),
    ],
)
def test_a_header_outranks_a_name(name, role):
    assert guess_role(name) == role


def test_a_t1_flair_is_no_flair():
    assert [is_flair(name) for name in ("sT1W_FLAIR", "Ax FLAIR [T1]", "T2W_FLAIR")] == [False, False, True]


def test_a_low_b_series_is_refused_as_high_b(pelvis, pelvis_files, tmp_path, refused):
    write_series(tmp_path / "b", pelvis["hbv"] * 10, DiffusionBValue=50)
    assert "a b50 image" in refused(
        main, "predict", "--adc", pelvis_files["adc"], "--hbv", tmp_path / "b", "--pz", pelvis_files["pz"]
    )


def test_an_anonymised_moved_series_gets_a_seg_on_its_own_lesion_which_serves_as_a_mask(
    pelvis, pelvis_files, tmp_path
):
    pytest.importorskip("highdicom")

    def anonymise(header):
        del header.FrameOfReferenceUID, header.SliceThickness
        header.PatientSex, header.PatientBirthDate, header.StudyTime = "U", "00000000", "10:11:12"

    rewrite(write_series(tmp_path / "adc", shifted(pelvis["adc"], (6, 0, 0))), anonymise)
    options = [
        "--t2",
        pelvis_files["t2"],
        "--adc",
        tmp_path / "adc",
        "--pz",
        pelvis_files["pz"],
        "-o",
        tmp_path / "out",
    ]
    assert main(["predict", *map(str, options)]) == 0
    assert json.loads((tmp_path / "out/run.json").read_text())["moved_mm"]["adc"] == pytest.approx(6, abs=1)
    seg, lesions = (
        as_mask(read_image(tmp_path / "out/lesions.seg.dcm"), "SEG"),
        read_image(tmp_path / "out/lesions.nii.gz"),
    )
    assert np.allclose(mask_points(seg).mean(0) - mask_points(lesions).mean(0), (6, 0, 0), atol=1)
    assert overlap(shifted(lesions, (6, 0, 0)), seg) > 0.75
