"""The header that every saved model carries."""

from pathlib import Path

from ..errors import InputError


def check_format(record: object, name: str, version: int, path: Path) -> None:
    """Refuse a record of another kind, or from a later release."""
    if not isinstance(record, dict) or record.get("format") != name:
        raise InputError(f"{path} is not a model for this job. Choose one made by its 'train' command.")
    if record["version"] > version:
        raise InputError(
            f"The model {path} has format {record['version']}, from a newer release. Update MRLesionTools."
        )
