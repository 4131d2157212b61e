"""One man's images: the channels, and the zones that are assessed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import SimpleITK as sitk

from mr_lesion_common.errors import InputError

from .channels import in_order, label

MASK_ROLES = ("pz", "tz", "zones", "gland", "lesion", "assessed")
"""Masks are stored beside the channels, in case folders and in results, under these names."""


@dataclass(frozen=True)
class Study:
    """Each image lies on a grid of its own."""

    channels: Mapping[str, sitk.Image]
    pz: sitk.Image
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
        return cls({name: images[name] for name in channels}, images["pz"], images.get("gland"))

    @property
    def images(self) -> dict[str, sitk.Image]:
        """By role."""
        return {"pz": self.pz, **({} if self.gland is None else {"gland": self.gland}), **self.channels}

    @property
    def labelled_channels(self) -> dict[str, sitk.Image]:
        """By the names that users see."""
        return {label(name): image for name, image in self.channels.items()}
