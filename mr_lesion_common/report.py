"""A result as an output folder: images, table, record and report."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

from .geometry import to_points
from .io.nifti import write_nifti
from .io.output import atomic_folder, write_csv
from .io.provenance import Provenance
from .progress import Progress, Step, silent
from .reporting import page
from .reporting.overlay import BLUE, RED, Layer, Slices, side_by_side
from .result import Result

KEY_SLICES = 6


def write_result(
    result: Result,
    folder: str | Path,
    inputs: Mapping[str, sitk.Image] | None = None,
    *,
    progress: Progress = silent,
) -> None:
    """Write a new output folder, whole or not at all.

    `inputs` are the images as read, the one that gave the result's grid first. The first that came
    from DICOM also gets a DICOM SEG.
    """
    progress(Step("Writing the report"))
    sources = list((inputs or {}).values())
    images = {"probability": result.probability, "lesions": result.lesions}
    with atomic_folder(folder) as scratch:
        for name, image in (images | {name: result.maps[name] for name in result.SAVED}).items():
            write_nifti(image, scratch / f"{name}.nii.gz", like=sources[0] if sources else None)
        write_csv(scratch / "lesions.csv", result.table, result.COLUMNS)
        for series in [image for image in sources if Provenance.of(image).frames][:1]:
            from .reporting.dicom_seg import write_dicom_seg

            write_dicom_seg(result, series, scratch / "lesions.seg.dcm")
        totals = {"lesions": len(result.voxels), "volume_ml": round(result.volume_ml, 4)}
        (scratch / "run.json").write_text(json.dumps(totals | result.record, indent=1) + "\n")
        write_report(result, scratch / "report.html")


def write_report(result: Result, path: Path) -> None:
    record = result.record
    details = {
        key.capitalize(): record[key]
        for key in ("model", "settings", "adaptation", "review", "versions")
        if key in record
    }
    page.write_page(
        path,
        result.TITLE,
        [
            page.paragraph(result.headline(), "lead"),
            page.paragraph(" ".join(result.notes(result.table))),
            *(page.paragraph(warning, "warning") for warning in record["warnings"]),
            page.heading("Key slices"),
            page.paragraph("Lesions are outlined in red, and the assessed tissue in blue.", "note"),
            *(
                page.picture(picture, "A key slice with its lesions outlined")
                for picture in key_slices(result)
            ),
            *([page.heading("Lesions"), page.table(result.table)] if result.table else []),
            page.heading("Images used"),
            page.table([{key.capitalize(): value for key, value in row.items()} for row in record["inputs"]]),
            page.heading("Model and settings"),
            page.facts(details),
        ],
    )


def key_slices(result: Result) -> list[Image.Image]:
    """The fullest slice of each of the first lesions, or else that of what was assessed."""
    slices = Slices(result.maps[result.ASSESSED])
    fullest = (
        int(np.bincount(slices.index(to_points(voxels, result.probability))).argmax())
        for voxels in result.voxels.values()
    )
    chosen = list(dict.fromkeys(fullest))[:KEY_SLICES] or [slices.fullest]
    layers = [Layer(slices.mask, BLUE), Layer(result.lesions, RED, numbered=True)]
    backgrounds = result.backgrounds()
    return [
        side_by_side([slices.draw(index, image, layers, caption) for caption, image in backgrounds.items()])
        for index in chosen
    ]
