"""The prostate job from files to an output folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import thinned
from mr_lesion_common.images import as_intensity, read_image
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.nifti import write_nifti
from mr_lesion_common.io.output import atomic_folder, check_new_folder
from mr_lesion_common.io.provenance import Provenance, describe_inputs
from mr_lesion_common.measures.lesions import voxel_ml
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.registration.rigid import move
from mr_lesion_common.report import read_result_files, write_result
from mr_lesion_common.reporting import page
from mr_lesion_common.reporting.overlay import BLUE, GREEN, Layer, Slices
from mr_lesion_common.result import versions

from .channels import LABELS, label, named_like
from .classifier.model import load_model
from .pipeline import analyse
from .preprocessing.prepare import prepare
from .reading import StudyFiles, read_study
from .result import ProstateResult
from .settings import Settings
from .study import Study
from .zones.input import PZ
from .zones.segmentation import find_zones

SHIPPED_CHANNELS = ("t2", "adc", "hbv", "ktrans")


def predict_files(
    files: StudyFiles,
    output: Path,
    settings: Settings,
    *,
    notes: Sequence[str] = (),
    progress: Progress = silent,
) -> ProstateResult:
    check_new_folder(output)
    progress(Step("Reading"))
    study = read_study(files, _wanted(settings))
    result = analyse(study, settings, progress=progress).result(settings)
    result.record["warnings"] += notes
    # A DICOM SEG is drawn on its series as that was aligned.
    motions = result.record["motions"]
    placed = {
        name: Provenance.of(image).attach(move(image, np.array(motions[name]))) if name in motions else image
        for name, image in study.channels.items()
    }
    write_result(result, output, {**study.zones, **placed}, progress=progress)
    return result


def predict_case(case: Case, output: Path, settings: Settings, *, progress: Progress = silent) -> None:
    files = StudyFiles.of_case(case, _wanted(settings))
    used = [*files.channels.values(), files.pz, files.zones, files.gland, files.dicom_study, files.dwi]
    predict_files(files, output, settings, notes=case.describe_unused(used), progress=progress)


def read_result(folder: Path, case: Case) -> tuple[ProstateResult, Study]:
    """The result that `predict_case` wrote, and the case's images as read."""
    probability, voxels, record = read_result_files(folder)
    # Release 0.1 listed the channels only by their labels.
    used = record.get("channels") or [
        name
        for name in (*LABELS, *case.files)
        if any(row["input"] == label(name) for row in record["inputs"])
    ]
    files = StudyFiles.of_case(case, used)
    study = read_study(
        replace(files, pz=None, zones=folder / "zones.nii.gz")
        if (folder / "zones.nii.gz").exists()
        else files,
        used,
    )
    prepared = prepare(study, register=record["settings"]["register"]).study
    maps = prepared.images | {"assessed": prepared.assessed}
    return ProstateResult(probability, voxels, maps, record | {"channels": list(study.channels)}), study


def write_zones(path: Path, output: Path) -> dict[str, float]:
    """Find the zones on a T2, and write them with a picture of each slice. Returns their volumes in mL."""
    check_new_folder(output)
    t2 = read_image(path, "T2 image", named_like("t2"))
    zones = find_zones(t2)
    _, pz, tz = np.bincount(sitk.GetArrayViewFromImage(zones).ravel(), minlength=3) * voxel_ml(zones)
    volumes: dict[str, float] = {"gland_ml": round(pz + tz, 2), "pz_ml": round(pz, 2), "tz_ml": round(tz, 2)}
    slices, layers = Slices(zones, pixels=220), [Layer(zones, GREEN), Layer(zones == PZ, BLUE)]
    drawn = np.flatnonzero(sitk.GetArrayViewFromImage(slices.box).any((1, 2)))
    scan = as_intensity(t2, "The T2 image")
    with atomic_folder(output) as scratch:
        write_nifti(zones, scratch / "zones.nii.gz", like=t2)
        record = {**volumes, "versions": versions(), "inputs": describe_inputs({"T2": t2})}
        (scratch / "run.json").write_text(json.dumps(record, indent=1) + "\n")
        page.write_page(
            scratch / "report.html",
            "Prostate zones",
            [
                page.paragraph(f"Gland {pz + tz:.0f} mL, of which TZ {tz:.0f} mL.", "lead"),
                page.paragraph(
                    "The peripheral zone is outlined in blue, and the rest of the gland in green.", "note"
                ),
                *(
                    page.picture(slices.draw(index, scan, layers), "A slice with its zones")
                    for index in thinned(drawn, 8).tolist()
                ),
            ],
        )
    return volumes


def write_maps(maps: Mapping[str, sitk.Image], output: Path, record: Mapping[str, object]) -> None:
    with atomic_folder(output) as scratch:
        for name, image in maps.items():
            write_nifti(image, scratch / f"{name}.nii.gz")
        (scratch / "run.json").write_text(json.dumps({"versions": versions(), **record}, indent=1) + "\n")


def _wanted(settings: Settings) -> Sequence[str]:
    return load_model(settings.models[0]).channels if settings.models else SHIPPED_CHANNELS
