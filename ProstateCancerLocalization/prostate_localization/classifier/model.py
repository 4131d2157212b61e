"""Model files: one JSON record."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.output import atomic_file
from mr_lesion_common.io.records import check_format

from ..channels import in_order, labels
from ..settings import ZONES

FORMAT = "mr-lesion-tools/prostate"
VERSION = 2
SHIPPED = Path(__file__).parents[1] / "models"


@dataclass(frozen=True)
class Model:
    channels: list[str]
    features: str
    spacing_mm: float
    weights: dict[str, float]
    """With `intercept`, the SVM's Platt-scaled log-odds from the named features."""
    intercept: float
    kappa: list[float]
    """The CRF's constant, then one weight for each feature in the order in which they are extracted."""
    bias: float = 0.0
    """The log-odds above which a pixel is marked."""
    min_level: float | None = None
    """A lesion is kept if its core reaches these log-odds."""
    calibration: list[float] = field(default_factory=lambda: [1.0, 0.0])
    """Slope and intercept from a core's log-odds to those of the lesion being cancer."""
    training: dict[str, Any] = field(default_factory=dict)
    zone: str = "pz"
    computed_high_b: bool = False
    """Whether its high-b features are taken from an image that is computed from T2 and ADC."""
    gland_level: float | None = None
    """Takes the place of `min_level` in a mask of many slices, each of which is a chance of a false finding."""

    def log_odds(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.dot([*self.weights.values()], [features[name] for name in self.weights]) + self.intercept

    def text(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1) + "\n"

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text().encode()).hexdigest()

    def basis(self) -> str:
        """How much data it rests on."""
        return f"trained on {self.training['patients']} patients, {self.training['cancers']} with cancer"


def save_model(model: Model, path: str | Path) -> None:
    with atomic_file(path) as scratch:
        scratch.write_bytes(model.text().encode())


def load_model(path: str | Path) -> Model:
    path = Path(path)
    if not path.is_file():
        raise InputError(
            f"The model {path} is not a file. Give a .json file made by 'prostate-localization train'."
        )
    try:
        return from_record(json.loads(path.read_bytes()), path)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"The model {path} is damaged or not a prostate model. Copy it again, or train anew."
        ) from error


def from_record(record: dict[str, Any], path: Path = Path("in the scene")) -> Model:
    check_format(record, FORMAT, VERSION, path)
    model = Model(**{key: value for key, value in record.items() if key not in ("format", "version")})
    numbers = [
        *model.weights.values(),
        *model.kappa,
        *model.calibration,
        model.intercept,
        model.bias,
        model.min_level or 0,
        model.gland_level or 0,
    ]
    shaped = (
        len(model.kappa) == len(model.weights) + 1 and len(model.calibration) == 2 and model.zone in ZONES
    )
    if not (np.isfinite(numbers).all() and shaped and 0.2 <= model.spacing_mm <= 5 and model.basis()):
        raise ValueError("inconsistent model")
    return model


def choose_models(
    channels: Iterable[str], zones: Iterable[str], paths: Sequence[str | Path] = ()
) -> dict[str, Model]:
    """For each zone, the model among `paths` or else the shipped one, which must be for exactly these channels."""
    channels, chosen = in_order(channels), {}
    for path in paths:
        model = load_model(path)
        if tuple(model.channels) != channels:
            raise InputError(
                f"The model {path} was trained on {labels(model.channels)}, not on {labels(channels)}. "
                "Give exactly its channels, or choose another model."
            )
        if model.zone in chosen or model.zone not in zones:
            raise InputError(
                f"The model {path} is for the {model.zone.upper()}, which is not assessed or has a model already. "
                "Give at most one for each zone that is assessed."
            )
        chosen[model.zone] = model
    for zone in set(zones) - set(chosen):
        shipped = SHIPPED / zone / f"{'-'.join(channels)}.json"
        if not shipped.is_file():
            raise InputError(
                f"No shipped model was trained on {labels(channels) or 'no image'} in the {zone.upper()}. Give ADC "
                "with any of T2, high-b and Ktrans, or train a model on these channels."
            )
        chosen[zone] = load_model(shipped)
    return {zone: chosen[zone] for zone in zones}
