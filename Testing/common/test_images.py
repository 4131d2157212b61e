import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import affine
from mr_lesion_common.images import as_intensity, as_magnitude, as_mask, read_image
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.nifti import write_nifti
from mr_lesion_common.io.provenance import check_together
from support import array, mapped, write_case

SUFFIXES = [".nii.gz", ".nii", ".nrrd", ".mha"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_formats_are_read_under_any_letter_case(pelvis, tmp_path, suffix):
    path = write_case(tmp_path, {"adc": pelvis["adc"]}, suffix)["adc"].rename(
        tmp_path / f"Prüfung ADC{suffix.upper()}"
    )
    image = read_image(path)
    assert np.array_equal(array(image), array(pelvis["adc"]))
    assert np.allclose(affine(image), affine(pelvis["adc"]), atol=1e-4)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_refused(pelvis, tmp_path, suffix):
    path = write_case(tmp_path, {"adc": pelvis["adc"]}, suffix)["adc"]
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="cut short"):
        read_image(path)


def test_a_header_claiming_too_many_voxels_is_refused_unread(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((20_000, 20_000, 2_000))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    with pytest.raises(InputError, match="over the limit"):
        read_image(tmp_path / "huge.nii.gz")


@pytest.mark.parametrize(
    "stored",
    [lambda m: m * 255, lambda m: m.astype("f4") * 0.99, lambda m: m * (1 + np.arange(m.shape[2]) % 3)],
)
def test_masks_are_the_same_however_stored(pelvis, stored):
    assert np.array_equal(array(as_mask(mapped(pelvis["pz"], stored), "PZ")), array(pelvis["pz"]))


def test_a_scan_is_not_taken_for_a_mask(pelvis):
    with pytest.raises(InputError, match="looks like a scan"):
        as_mask(pelvis["t2"], "PZ")


def test_one_frame_is_a_volume_and_two_are_refused(pelvis):
    adc = pelvis["adc"]
    assert np.allclose(affine(as_intensity(sitk.JoinSeries([adc]), "ADC")), affine(adc))
    with pytest.raises(InputError, match="2 frames"):
        as_intensity(sitk.JoinSeries([adc, adc]), "ADC")


def nifti(path, sform, qform=None, codes=(2, 1)):
    image = nibabel.Nifti1Image(np.random.default_rng(0).random((8, 9, 10), "f4"), None)
    image.set_qform(sform if qform is None else qform, codes[1])
    image.set_sform(sform, codes[0])
    nibabel.save(image, path)
    return read_image(path)


def test_outputs_keep_both_placements_of_a_file_whose_forms_differ(tmp_path):
    sform, qform = nibabel.affines.from_matvec(np.eye(3), (30, 0, 5)), np.eye(4)
    image = nifti(tmp_path / "in.nii", sform, qform)
    write_nifti(as_intensity(image, "image"), tmp_path / "out.nii.gz", like=image)
    written = nibabel.load(tmp_path / "out.nii.gz")
    assert np.allclose(written.get_sform(), sform) and np.allclose(written.get_qform(), qform)
    assert np.allclose(affine(read_image(tmp_path / "out.nii.gz")), affine(image))
    check_together({"a": image, "b": image})
    with pytest.raises(InputError, match="sform and qform of a differ"):
        check_together({"a": image, "b": nifti(tmp_path / "clean.nii", sform)})


def test_slight_shear_is_read_and_real_shear_is_refused(tmp_path):
    sform = np.eye(4)
    sform[0, 1] = 0.002
    image = nifti(tmp_path / "slight.nii", sform, codes=(1, 0))
    assert np.allclose(np.diag([-1, -1, 1, 1]) @ affine(image), sform, atol=0.003)
    sform[0, 1] = 0.2
    with pytest.raises(InputError, match="sheared"):
        nifti(tmp_path / "strong.nii", sform, codes=(1, 0))


def test_cohort_files_may_be_named_in_any_case_and_visits_are_one_person(pelvis, tmp_path):
    write_case(tmp_path / "A_ses-1", {"ADC": pelvis["adc"]}, ".nrrd")
    write_case(tmp_path / "a_SES-2", {"adc": pelvis["adc"]}, ".mha")
    (tmp_path / "A_ses-1" / "._ADC.nrrd").write_text("a file manager's note")
    assert [case.person for case in read_cohort(tmp_path, roles=["adc"])] == ["a", "a"]
    with pytest.raises(InputError, match="no 'pz' image"):
        read_cohort(tmp_path, roles=["pz"])


def test_a_z_score_is_undone_where_only_the_masked_background_went_below_zero():
    values = np.zeros((10, 20, 20), "f4")
    values[3:7, 5:15, 5:15] = np.random.default_rng(0).uniform(80, 120, (4, 10, 10))
    scored = sitk.GetImageFromArray((values - values.mean()) / values.std())
    assert np.allclose(sitk.GetArrayFromImage(as_magnitude(scored)) * values.std(), values, atol=1e-3)
