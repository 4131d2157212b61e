"""Reading a file with ITK, whatever its path."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from ..errors import is_out_of_memory
from .limits import check_size


def read_with_itk(path: Path, reader_name: str, pixel_type: int = sitk.sitkUnknown) -> sitk.Image:
    """A damaged file raises EOFError."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)  # ITK would log the paths of patients' files.
    with _in_utf8(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(name))
        reader.SetImageIO(reader_name)
        reader.SetOutputPixelType(pixel_type)
        try:
            reader.ReadImageInformation()
            check_size(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), str(path))
            return reader.Execute()
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            raise EOFError(str(error).strip().splitlines()[-1]) from error


@contextmanager
def _in_utf8(path: Path) -> Iterator[Path]:
    """ITK aborts the process on any other path, such as a Latin-1 one on Linux, so that is reached by links."""
    if str(path).encode(errors="ignore").decode() == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for beside in path.parent.iterdir() if path.suffix.lower() in (".mhd", ".nhdr") else ():
            Path(folder, beside.name).symlink_to(beside.resolve())
        link = Path(folder, "linked-image" + path.suffix.encode("ascii", "ignore").decode())
        link.symlink_to(path.resolve())
        yield link
