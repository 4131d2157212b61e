"""One man's images: the channels, and the zones that are assessed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import SimpleITK as sitk

from mr_lesion_common.errors import InputError

from .channels import in_order, label
from .settings import ZONES

MASK_ROLES = (*ZONES, "zones", "gland", "lesion", "assessed")
"""Masks are stored beside the channels, in case folders and in results, under these names."""


@dataclass(frozen=True)
class Study:
    """Each image lies on a grid of its own."""

    channels: Mapping[str, sitk.Image]
    zones: Mapping[str, sitk.Image] = field(default_factory=dict)
    """The masks of those of 'pz' and 'tz' that are assessed, on one grid. With none, both are found on the T2."""
    gland: sitk.Image | None = None

    def __post_init__(self) -> None:
        if not self.channels:
            raise InputError("No image was given. Give at least the ADC map.")
        for name in self.channels:
            if name in MASK_ROLES or not re.fullmatch(r"[a-z0-9_-]+", name):
                raise InputError(
                    f"'{name}' cannot name a channel. Use lower-case letters and digits, such as 'kep'."
                )
        object.__setattr__(self, "channels", {name: self.channels[name] for name in in_order(self.channels)})

    @classmethod
    def from_images(cls, images: Mapping[str, sitk.Image], channels: Iterable[str]) -> "Study":
        """The inverse of `images`."""
        zones = {name: images[name] for name in ZONES if name in images}
        return cls({name: images[name] for name in channels}, zones, images.get("gland"))

    @property
    def images(self) -> dict[str, sitk.Image]:
        """By role, the zones first."""
        return {**self.zones, **({} if self.gland is None else {"gland": self.gland}), **self.channels}

    @property
    def assessed(self) -> sitk.Image:
        """The mask of its zones together."""
        first, *others = self.zones.values()
        return first | others[0] if others else first

    @property
    def labelled_channels(self) -> dict[str, sitk.Image]:
        """By the names that users see."""
        return {label(name): image for name, image in self.channels.items()}
