"""Cohorts: a folder of case folders, each with one image a role."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from ..errors import InputError
from ..images import image_suffix, read_image


@dataclass(frozen=True)
class Case:
    folder: Path
    files: dict[str, Path]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def person(self) -> str:
        """Cases whose names agree up to `_ses-` are one person."""
        return self.name.lower().split("_ses-")[0]

    def path(self, role: str) -> Path:
        if role not in self.files:
            raise InputError(f"{self.folder} has no '{role}' image. Add {role}.nii.gz, or move the case out.")
        return self.files[role]

    def read(self, role: str) -> sitk.Image:
        return read_image(self.path(role))


def read_cohort(folder: str | Path, *, roles: Sequence[str] = ()) -> list[Case]:
    """The cases in name order, each of which must hold all `roles`. No pixels are read."""
    cases = [list_case(path) for path in case_folders(Path(folder))]
    for case in cases:
        for role in sorted(set(roles) - set(case.files)):
            case.path(role)
    return cases


def case_folders(cohort: Path) -> list[Path]:
    if not cohort.is_dir():
        raise InputError(f"The cohort {cohort} is not a folder. Give the folder that holds the case folders.")
    folders = [path for path in _visible(cohort) if path.is_dir() and any(_visible(path))]
    if not folders:
        raise InputError(f"The cohort {cohort} has no cases. Put each case's images in a folder of its own.")
    return folders


def list_case(folder: Path) -> Case:
    """The images in a case's folder, by role."""
    files: dict[str, Path] = {}
    for path in _visible(folder):
        suffix = "" if path.is_dir() else image_suffix(path)
        if suffix is None:
            continue
        role = path.name.lower().removesuffix(suffix)
        if role in files:
            raise InputError(f"{folder} has both {files[role].name} and {path.name}. Keep one.")
        files[role] = path
    return Case(folder, files)


def _visible(folder: Path) -> Iterable[Path]:
    return (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__MACOSX")))
