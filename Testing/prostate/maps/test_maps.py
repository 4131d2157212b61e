import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.integrate import quad
from scipy.optimize import curve_fit

from dicom_support import write_series
from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import on_grid, resample_array
from mr_lesion_common.images import read_image
from prostate_localization.cli import main
from prostate_localization.maps.brix import brix, fit_brix
from prostate_localization.maps.dce import dce_maps
from prostate_localization.maps.dwi import diffusion_maps
from prostate_localization.maps.frames import Frames, read_diffusion, read_dynamic
from support import array, mapped

SECONDS = np.arange(50) * 5.0
GRID = sitk.Image(8, 8, 4, sitk.sitkUInt8)


def simulate(bolus=32.0):
    rng = np.random.default_rng(0)
    truth = [rng.uniform(low, high, (4, 8, 8)) for low, high in ((0.8, 2), (1.5, 5), (-0.03, 0.25))]
    return (200 * (1 + brix((SECONDS[:, None, None, None] - bolus) / 60, *truth))).astype("f4"), truth


@pytest.mark.parametrize("bolus", [12.0, 32.0, 58.5])
def test_the_bolus_and_the_parameters_are_recovered(bolus):
    values, (a, kep, kel) = simulate(bolus)
    result = dce_maps(Frames(values, SECONDS, GRID))
    assert result.bolus_seconds == pytest.approx(bolus, abs=0.6)
    assert np.allclose(array(result.maps["kep"]), kep, rtol=0.06)
    assert np.allclose(array(result.maps["kel"]), kel, atol=0.02)
    for span in (30, 60, 90):
        area = quad(lambda s: brix(s / 60, a[1, 2, 3], kep[1, 2, 3], kel[1, 2, 3]), 0, span)[0]
        assert array(result.maps[f"iauc{span}"])[1, 2, 3] == pytest.approx(area, rel=0.04)


def test_tissue_that_does_not_enhance_has_no_rates():
    values, _ = simulate()
    values[:, 0] = np.random.default_rng(0).normal(200, 10, values[:, 0].shape)
    kep = array(dce_maps(Frames(values, SECONDS, GRID)).maps["kep"])
    assert not kep[0].any() and kep[1:].all()


def test_residuals_are_no_worse_than_curve_fit_s():
    minutes = (SECONDS - 32) / 60
    curves = (
        simulate()[0].reshape(50, -1).T[:80] / 200 - 1 + np.random.default_rng(1).normal(0, 0.08, (80, 50))
    )
    for curve, own in zip(curves, fit_brix(minutes, curves).T, strict=True):
        oracle = curve_fit(brix, minutes, curve, (1, 2, 0.1), maxfev=5000)[0]
        mine, theirs = (np.sum((brix(minutes, *fit) - curve) ** 2) for fit in (own, oracle))
        assert mine <= theirs * 1.001 and own[1] > own[2]


def test_a_series_without_a_bolus_is_refused():
    with pytest.raises(InputError, match="no bolus"):
        dce_maps(Frames(np.full((50, 4, 8, 8), 100, "f4"), SECONDS, GRID))


def test_a_4d_file_needs_its_timing(tmp_path, refused):
    sitk.WriteImage(sitk.JoinSeries([on_grid(v, GRID) for v in simulate()[0]]), str(tmp_path / "dce.nii.gz"))
    assert "--frame-seconds" in refused(main, "dce", tmp_path / "dce.nii.gz")
    assert (
        main(["dce", str(tmp_path / "dce.nii.gz"), "--frame-seconds", "5", "-o", str(tmp_path / "out")]) == 0
    )
    assert json.loads((tmp_path / "out/run.json").read_text())["bolus_s"] == pytest.approx(32, abs=0.6)
    assert np.allclose(array(read_image(tmp_path / "out/kep.nii.gz")), simulate()[1][1], rtol=0.06)


def test_dicom_frames_are_ordered_by_time_across_midnight(tmp_path):
    values = simulate()[0][:12]
    for index, frame in enumerate(values):
        clock = (86_380 + 5 * index) % 86_400
        write_series(
            tmp_path,
            on_grid(frame, GRID),
            AcquisitionTime=f"{clock // 3600:02}{clock // 60 % 60:02}{clock % 60:02}",
        )
    frames = read_dynamic(tmp_path)
    assert np.allclose(frames.axis, SECONDS[:12]) and np.allclose(frames.values, values, atol=0.51)


def test_multi_b_dicom_gives_adc_and_high_b_and_is_not_taken_for_a_volume(
    pelvis, pelvis_files, tmp_path, refused
):
    for b in (800, 50, 400):
        signal = mapped(pelvis["adc"], lambda adc, b=b: 20_000 * np.exp(-b * adc * 1e-6))
        write_series(tmp_path / "dwi", signal, SeriesInstanceUID="1.5", SequenceName=f"*ep_b{b}t")
    maps = diffusion_maps(read_diffusion(tmp_path / "dwi"))
    assert np.allclose(array(maps["adc"]), array(pelvis["adc"]), atol=1)
    assert np.allclose(array(maps["hbv"]), 20_000 * np.exp(-1400e-6 * array(pelvis["adc"])), rtol=0.01)
    assert "multi-b" in refused(main, "predict", "--adc", tmp_path / "dwi", "--pz", pelvis_files["pz"])
    assert (
        main(
            [
                "predict",
                "--dwi",
                str(tmp_path / "dwi"),
                "--pz",
                str(pelvis_files["pz"]),
                "-o",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )


def test_computed_maps_agree_with_the_scanner_s_own(data):
    study = data / "prostate/dicom/ProstateX-0000"
    maps = diffusion_maps(read_diffusion(study), high_b=1000)  # As the header of its own says.
    gland = (
        resample_array(
            read_image(data / "prostate/volumes/ProstateX-0000/gland.nii.gz"), maps["adc"], nearest=True
        )
        > 0
    )
    for name, number in (("adc", 7), ("hbv", 8)):
        own, scanner = array(maps[name])[gland], array(read_image(f"{study}#{number}"))[gland]
        assert np.corrcoef(own[scanner > 0], scanner[scanner > 0])[0, 1] > 0.97
        assert np.median(own) == pytest.approx(np.median(scanner), rel=0.06)


def test_the_real_dynamic_series_gives_plausible_maps(data):
    frames = read_dynamic(data / "prostate/dicom/ProstateX-0218")
    result = dce_maps(frames)
    middle = np.s_[7:13, 70:90, 70:90]
    assert len(frames.axis) == 70 and 30 < result.bolus_seconds < 55
    assert 0.5 < np.median(array(result.maps["kep"])[middle]) < 8


@pytest.mark.parametrize("text", ["50 400 800\n", "50, 400, 800", "50;400\r\n\r\n8e2", "\ufeff50\t400\t800"])
def test_b_values_are_read_however_they_are_separated(text, tmp_path):
    sitk.WriteImage(sitk.JoinSeries([GRID] * 3), str(tmp_path / "dwi.nii"))
    (tmp_path / "dwi.bval").write_bytes(text.encode())
    assert read_diffusion(tmp_path / "dwi.nii").axis.tolist() == [50, 400, 800]
    (tmp_path / "dwi.bval").write_text("b50 b400 b800")
    with pytest.raises(InputError, match="not a list of numbers"):
        read_diffusion(tmp_path / "dwi.nii")
