"""Adding T2 to a model when too few cancers have it to train on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mr_lesion_common.errors import InputError

from ..channels import in_order
from ..classifier.logistic import fit_logistic
from ..classifier.model import Model
from .cases import LabelledCase, census, pooled, pooled_log_odds

T2_PRIOR = (-0.5, 0.15)
"""Mean and standard deviation of T2's weight, in log-odds for each interquartile range: cancer is dark."""
EVIDENCE = 25
"""Neighbouring pixels say the same thing, so each cancer counts as this many."""


def add_t2(model: Model, cases: Sequence[LabelledCase]) -> Model:
    """`cases` hold T2 beside the model's channels. Nothing else of the model is refitted."""
    x, y = pooled(cases)
    t2, log_odds = x[:, 0], pooled_log_odds(model, cases)  # T2 is always the first channel.
    mean, deviation = T2_PRIOR
    counts = census(cases)
    weight = mean
    if counts["cancers"]:
        precision = np.array([y.sum() / (EVIDENCE * counts["cancers"]) / deviation**2, 1e-6])
        weight += fit_logistic(
            np.column_stack([t2, np.ones(len(y))]), y, offset=log_odds + mean * t2, precision=precision
        )[0]
    # Suspicious pixels keep their mean log-odds, so the operating point and the scores still hold.
    suspicious = log_odds >= min(model.bias, np.quantile(log_odds, 0.99))
    return replace(
        model,
        channels=list(in_order(["t2", *model.channels])),
        weights={cases[0].pixels.names[0]: float(weight), **model.weights},
        intercept=float(model.intercept - weight * t2[suspicious].mean()),
        kappa=[model.kappa[0], 0.0, *model.kappa[1:]],
        training=model.training | {"t2": {"prior": list(T2_PRIOR), **counts}},
    )


def with_computed_high_b(model: Model) -> Model:
    """A model of T2, ADC and high-b, for studies that lack the last."""
    if not {"t2", "adc", "hbv"} <= set(model.channels) or model.features == "paper":
        raise InputError(
            "A computed high-b image needs a default model of T2, ADC and high-b. Train on all three."
        )
    return replace(model, channels=[name for name in model.channels if name != "hbv"], computed_high_b=True)
