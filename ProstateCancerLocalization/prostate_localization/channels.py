"""The kinds of input image: their names, how series of each are called, and ADC's units."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from mr_lesion_common.errors import InputError

DCE_MAPS = {
    "ktrans": "Ktrans",
    "kep": "kep",
    "kel": "kel",
    "iauc30": "IAUC30",
    "iauc60": "IAUC60",
    "iauc90": "IAUC90",
}
LABELS = {"t2": "T2", "adc": "ADC", "hbv": "High-b", **DCE_MAPS}
ADC_SCALES = (1.0, 10.0, 1e3, 1e6, 1e12)
"""From 1e-6, 1e-5 and 1e-3 mm²/s, from mm²/s and from m²/s."""

_NAMES = {
    "eadc": r"(?<![a-z])e.?adc|exponential|exp.?adc",
    "adc": r"adc|apparent.?diff",
    "dwi": r"multi-b|frames volume sequence",
    "hbv": r"hbv|high.?b|calc.?b|b.?[1-3]\d00(?!\d)",
    **{name: rf"(?<![a-z]){name[0]}.?{name[1:]}(?![a-z])" for name in DCE_MAPS},
    "t2": r"t2(?!\*|.?star|.?map)",
    "pz": r"(?<![a-z])pz(?![a-z])|peripheral",
}


def label(channel: str) -> str:
    return LABELS.get(channel, channel)


def labels(channels: Iterable[str]) -> str:
    return " + ".join(map(label, channels))


def in_order(channels: Iterable[str]) -> tuple[str, ...]:
    known = list(LABELS)
    return tuple(
        sorted(channels, key=lambda name: (known.index(name) if name in known else len(known), name))
    )


def guess_role(name: str) -> str | None:
    """The channel, 'dwi' or 'pz' that a series or node of this name most likely is."""
    if re.search(r"locali[sz]er|scout|survey|probability", name, re.IGNORECASE):
        return None
    said = re.search(r"\[(eADC|ADC|FA|phase|multi-b|b(\d+))\]$", name)
    # A DICOM header outranks the name. But GE's maps carry their series' b-value and no other sign.
    if said and not re.search(_NAMES["adc" if said[2] else "eadc"], name[: said.start()], re.IGNORECASE):
        return "hbv" if said[2] and int(said[2]) >= 1000 else {"ADC": "adc", "multi-b": "dwi"}.get(said[1])
    role = next((role for role, pattern in _NAMES.items() if re.search(pattern, name, re.IGNORECASE)), None)
    return (
        None if role == "eadc" or (role == "t2" and re.search("sag|cor(?!r)", name, re.IGNORECASE)) else role
    )


def named_like(role: str) -> Callable[[str], bool]:
    return lambda name: guess_role(name) == role


def adc_scale(values: np.ndarray) -> float:
    """The factor that brings the ADC of a peripheral zone to 1e-6 mm²/s."""
    typical = float(np.percentile(values, 75))
    for scale in ADC_SCALES:
        if 500 <= typical * scale <= 3000:
            return scale
    raise InputError(
        f"The ADC is about {typical:.3g} in the peripheral zone, which fits no usual unit. "
        "Check that it is the ADC map, and not swapped with another channel."
    )
