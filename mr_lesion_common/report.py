"""A result as an output folder: images, table, record and report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from PIL import Image

from .execution.threads import parallel_map
from .geometry import to_points
from .images import read_image
from .io.nifti import write_nifti
from .io.output import atomic_folder, write_csv
from .io.provenance import Provenance
from .measures.lesions import CENTRE_COLUMNS, label_voxels
from .progress import Progress, Step, silent
from .reporting import page
from .reporting.overlay import BLUE, RED, Layer, Slices, side_by_side
from .result import Result

KEY_SLICES = 6
CLOSE_UP_PIXELS = 150


def write_result(
    result: Result,
    folder: str | Path,
    inputs: Mapping[str, sitk.Image] | None = None,
    *,
    dicom_files: Sequence[Path] = (),
    progress: Progress = silent,
) -> None:
    """Write a new output folder, whole or not at all.

    `inputs` are the images as read, the one that gave the result's grid first. The first that came
    from DICOM also gets a DICOM SEG, as does a series in `dicom_files`.
    """
    progress(Step("Writing the report"))
    sources = list((inputs or {}).values())
    with atomic_folder(folder) as scratch:
        images, like = result.images(), sources[0] if sources else None
        list(
            parallel_map(
                lambda name: write_nifti(images[name], scratch / f"{name}.nii.gz", like=like), images
            )
        )
        for name, table in result.tables().items():
            write_csv(scratch / f"{name}.csv", table.rows, table.columns)
        if failure := _write_seg(result, sources, dicom_files, scratch / f"{result.TABLE}.seg.dcm"):
            result.record["warnings"].append(failure)
        (scratch / "run.json").write_text(json.dumps(result.totals() | result.record, indent=1) + "\n")
        write_report(result, scratch / "report.html")


def _write_seg(result: Result, sources: Sequence[sitk.Image], dicom_files: Sequence[Path], path: Path) -> str:
    """Returns what went wrong, if anything. The rest of a result is never lost for it."""
    series = next((image for image in sources if Provenance.of(image).frames), None)
    if series is None and not dicom_files:
        return ""
    try:
        from .io.dicom.series import series_of_files
        from .reporting.dicom_seg import write_dicom_seg

        write_dicom_seg(result, series_of_files(dicom_files).volume() if series is None else series, path)
    except (ImportError, ValueError, TypeError, AttributeError, KeyError) as error:
        cause = (
            "highdicom is not installed"
            if isinstance(error, ImportError)
            else "the series' headers do not allow one"
        )
        path.unlink(missing_ok=True)
        return f"No DICOM SEG was written: {cause}."
    return ""


def read_result_files(folder: Path) -> tuple[sitk.Image, dict[int, np.ndarray], dict[str, Any]]:
    """The probability, the lesions and the record that `write_result` wrote."""
    record = json.loads((folder / "run.json").read_text())
    lesions = label_voxels(sitk.GetArrayFromImage(read_image(folder / "lesions.nii.gz")))
    return (
        read_image(folder / "probability.nii.gz"),
        lesions,
        {key: value for key, value in record.items() if key not in ("lesions", "volume_ml")},
    )


def write_report(result: Result, path: Path) -> None:
    record = result.record
    details = {
        key.capitalize(): record[key]
        for key in ("model", "settings", "adaptation", "review", "versions")
        if key in record
    }
    shown = [
        name
        for name in result.columns
        if any(row[name] != "" for row in result.table) and name not in CENTRE_COLUMNS
    ]
    page.write_page(
        path,
        ": ".join(filter(None, (result.TITLE, record.get("case")))),
        [
            page.paragraph(result.headline(), "lead"),
            page.facts(result.facts(result.table)),
            page.paragraph(" ".join(result.notes(result.table))),
            *(page.paragraph(warning, "warning") for warning in record["warnings"]),
            *(
                part
                for title, rows in result.summaries().items()
                for part in (page.heading(title), page.table(rows))
            ),
            *_pictures(result),
            *(
                [page.heading(result.TABLE.capitalize()), page.table(result.table, shown)]
                if result.table
                else []
            ),
            *(
                part
                for title, figure in result.figures().items()
                for part in (page.heading(title), page.picture(figure, title))
            ),
            page.heading("Images used"),
            page.table([{key.capitalize(): value for key, value in row.items()} for row in record["inputs"]]),
            page.heading("Model and settings"),
            page.facts(details),
        ],
    )


def _pictures(result: Result) -> list[str]:
    if result.CLOSE_UP_MM and result.voxels:
        return [
            page.heading(f"{result.TABLE.capitalize()} in close-up"),
            *(
                page.figure(picture, result.caption(row))
                for picture, row in zip(close_ups(result), result.table, strict=True)
            ),
        ]
    return [
        page.heading("Key slices"),
        page.paragraph("Lesions are outlined in red, and the assessed tissue in blue.", "note"),
        *(page.picture(picture, "A key slice with its lesions outlined") for picture in key_slices(result)),
    ]


def key_slices(result: Result) -> list[Image.Image]:
    """The fullest slice of each of the first lesions, or else that of what was assessed."""
    slices = Slices(result.maps[result.ASSESSED])
    fullest = (
        slices.fullest_of(to_points(voxels, result.probability))[0] for voxels in result.voxels.values()
    )
    chosen = list(dict.fromkeys(fullest))[:KEY_SLICES] or [slices.fullest]
    layers = [Layer(slices.mask, BLUE), Layer(result.lesions, RED, numbered=True)]
    return [_on_each_background(result, slices, index, layers) for index in chosen]


def close_ups(result: Result) -> list[Image.Image]:
    """Each lesion in its fullest slice, outlined on the last background alone, so that the others show it bare."""
    slices = Slices(result.maps[result.ASSESSED], pixels=CLOSE_UP_PIXELS, side_mm=result.CLOSE_UP_MM)
    layers = [Layer(result.lesions, RED, numbered=True)]
    places = (slices.fullest_of(to_points(voxels, result.probability)) for voxels in result.voxels.values())
    return [_on_each_background(result, slices, index, layers, centre) for index, centre in places]


def _on_each_background(
    result: Result, slices: Slices, index: int, layers: Sequence[Layer], centre: np.ndarray | None = None
) -> Image.Image:
    backgrounds = result.backgrounds()
    return side_by_side(
        [
            slices.draw(
                index,
                image,
                layers if centre is None or caption == list(backgrounds)[-1] else [],
                caption,
                window=result.WINDOWS.get(caption),
                centre=centre,
            )
            for caption, image in backgrounds.items()
        ]
    )
