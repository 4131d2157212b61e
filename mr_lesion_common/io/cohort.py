"""Cohorts: a folder of case folders, each with one image a role."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import SimpleITK as sitk

from ..errors import InputError
from ..images import image_suffix, read_image

BIDS_EXTRAS = ("code", "derivatives", "sourcedata", "phenotype")


@dataclass(frozen=True)
class Case:
    folder: Path
    files: dict[str, Path]

    @property
    def name(self) -> str:
        return case_name(self.folder)

    @property
    def person(self) -> str:
        """Cases whose names agree up to `_ses-` are one person."""
        return self.name.lower().split("_ses-")[0]

    def named_by(self, role_of: Callable[[str], str | None]) -> "Case":
        """With each file under the role that its name suggests. One named exactly for a role comes first."""
        files: dict[str, Path] = {}
        for stem, path in self.files.items():
            role = role_of(stem)
            role = stem if role is None or role in self.files else role
            if role in files:
                raise InputError(
                    f"{self.folder} has both {files[role].name} and {path.name} as its {role}. Keep one."
                )
            files[role] = path
        return Case(self.folder, files)

    def describe_unused(self, used: Iterable[Path | None]) -> list[str]:
        """A note of the images that are neither `used` nor the reference, if there are any."""
        taken = {*used, self.files.get("lesion")}
        names = [path.name for path in self.files.values() if path not in taken]
        return [f"Not used: {', '.join(names)}."] if names else []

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
    if any(folder.name.startswith("sub-") for folder in folders):
        folders = [folder for folder in folders if folder.name not in BIDS_EXTRAS]
    folders = [case for folder in folders for case in sorted(folder.glob("ses-*/")) or [folder]]
    if not folders:
        raise InputError(f"The cohort {cohort} has no cases. Put each case's images in a folder of its own.")
    return folders


def case_name(folder: Path) -> str:
    return f"{folder.parent.name}_{folder.name}" if folder.name.startswith("ses-") else folder.name


def session(folder: Path) -> str:
    """What follows `_ses-` in a case's name."""
    return case_name(folder).lower().partition("_ses-")[2]


def consecutive_visits(folders: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Each person's cases in pairs, ordered by the numbers in their sessions' names: 2 comes before 10."""

    def order(folder: Path) -> tuple[str, list[int], str]:
        return Case(folder, {}).person, list(map(int, re.findall(r"\d+", session(folder)))), session(folder)

    visits = sorted(filter(session, folders), key=order)
    return [(earlier, later) for earlier, later in pairwise(visits) if order(earlier)[0] == order(later)[0]]


def check_numbered_visits(earlier: Case, later: Case) -> None:
    """Names such as 'pre' and 'post', or 'month6' and 'year1', do not say which came first."""
    first, second = (session(case.folder) for case in (earlier, later))
    if re.sub(r"\d+", "0", first) != re.sub(r"\d+", "0", second):
        raise InputError(
            f"The order of the sessions '{first}' and '{second}' is unclear. Name them alike, by number or date."
        )


def fingerprint(folder: Path) -> str:
    """Changes when any file of a case does."""
    digest = hashlib.sha256()
    for path in sorted(
        path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".")
    ):
        with path.open("rb") as file:
            digest.update(
                os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest()
            )
    return digest.hexdigest()


def list_case(folder: Path) -> Case:
    """The images in a case's folder, by role."""
    files: dict[str, Path] = {}
    for path in _entries(folder):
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


def _entries(folder: Path) -> Iterable[Path]:
    """A case's files and DICOM folders. BIDS keeps its files one level down."""
    for path in _visible(folder):
        nested = (
            path.name in ("anat", "dwi", "perf") and path.is_dir() and any(map(image_suffix, path.iterdir()))
        )
        yield from _visible(path) if nested else [path]
