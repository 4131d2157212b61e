import gzip
import os
import shutil

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from mr_lesion_common.geometry import LPS_TO_RAS, affine
from mr_lesion_common.images import read_image
from mr_lesion_common.io.nifti import write_nifti
from support import array


def random_scan(seed, dtype="i2"):
    rng, matrix = np.random.default_rng(seed), np.eye(4)
    matrix[:3, :3] = (
        Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.5, 4, 3) * rng.choice([-1, 1], 3)
    )
    matrix[:3, 3] = rng.normal(0, 50, 3)
    return rng.uniform(0, 100, (4, 5, 6)).astype(dtype), matrix


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("seed", "dtype"), list(enumerate(["u1", ">i2", "<u2", "i4", "f4", ">f8"])))
def test_reading_and_writing_agree_with_nibabel(tmp_path, kind, seed, dtype):
    values, matrix = random_scan(seed, dtype)
    saved = kind(values, matrix, kind.header_class(endianness=">" if dtype[0] == ">" else "<"), dtype=dtype)
    if seed % 2:
        saved.set_qform(matrix, 1)
        saved.set_sform(None, 0)
    saved.header.set_slope_inter(1 + seed % 3, -seed)
    saved.to_filename(tmp_path / "in.nii")
    image, expected = read_image(tmp_path / "in.nii"), nibabel.load(tmp_path / "in.nii").get_fdata()
    assert np.allclose(array(image).T, expected, atol=1e-4) and np.allclose(
        LPS_TO_RAS @ affine(image), matrix, atol=1e-3
    )
    write_nifti(image, tmp_path / "out.nii.gz")
    back = nibabel.load(tmp_path / "out.nii.gz")
    assert np.allclose(back.get_fdata(), expected, atol=1e-4)
    assert np.allclose(back.get_sform(), matrix, atol=1e-3) and np.allclose(
        back.get_qform(), matrix, atol=1e-2
    )
    assert sitk.ReadImage(str(tmp_path / "out.nii.gz")).IsSameImageGeometryAs(image, 1e-3, 1e-3)


def test_metres_and_milliseconds_become_millimetres_and_seconds(tmp_path):
    values, matrix = random_scan(0)
    saved = nibabel.Nifti1Image(np.stack([values] * 3, -1), np.diag([1e-3, 1e-3, 1e-3, 1]) @ matrix)
    saved.header.set_xyzt_units("meter", "msec")
    saved.header["pixdim"][4] = 3500
    saved.to_filename(tmp_path / "series.nii")
    image = read_image(tmp_path / "series.nii")
    assert np.allclose(LPS_TO_RAS @ affine(image[:, :, :, 0]), matrix, atol=1e-3) and image.GetSpacing()[
        3
    ] == pytest.approx(3.5)


def test_a_file_is_read_by_its_content_and_not_by_its_name_or_neighbours(tmp_path):
    values, matrix = random_scan(0)
    content = nibabel.Nifti1Image(values, matrix).to_bytes()
    nibabel.save(nibabel.Nifti1Image(values + 1, matrix), tmp_path / "x.nii")
    for name, stored in {
        "x.nii.gz": gzip.compress(content),
        "plain.nii.gz": content,
        "Y.Nii.Gz": gzip.compress(content),
        "packed.nii": gzip.compress(content),
    }.items():
        (tmp_path / name).write_bytes(stored)
        assert np.array_equal(array(read_image(tmp_path / name)).T, values)


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only Linux allows such names")
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mhd"])
def test_a_latin_1_path_is_read(pelvis, tmp_path, suffix):
    (tmp_path / "plain").mkdir()
    sitk.WriteImage(pelvis["adc"], str(tmp_path / f"plain/adc{suffix}"))
    folder = shutil.copytree(tmp_path / "plain", tmp_path / os.fsdecode(b"M\xfcller"))
    assert np.array_equal(array(read_image(folder / f"adc{suffix}")), array(pelvis["adc"]))
