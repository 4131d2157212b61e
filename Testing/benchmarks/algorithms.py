"""Each algorithm beside the usual way of doing the same, in one process."""

import copy
import time
import timeit
import warnings
from unittest import mock

import numpy as np
import torch
from scipy.optimize import curve_fit
from sklearn.svm import NuSVC

from lesion_uda.adaptation.adapter import Adaptation
from lesion_uda.preprocessing.scan import prepare
from lesion_uda.segmentation.inference import predict
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import SHIPPED_MODEL, Settings
from lesion_uda.training.losses import dice_loss
from mr_lesion_common.images import as_intensity
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.network.torch_unet import TorchUNet
from prostate_localization.classifier.svm import Problem, class_rates, is_feasible
from prostate_localization.maps.brix import brix, fit_brix
from prostate_localization.maps.dce import enhances, find_bolus
from prostate_localization.settings import PRESETS
from prostate_localization.training.cases import pooled, read_labelled_cases
from prostate_localization.training.selection import GAMMAS, NUS, make_grid

from . import inputs

EVERY = 12
"""NuSVC is timed on every twelfth feasible point of the grid, and the total scaled up."""


def best(function, repeat=5):
    return min(timeit.repeat(function, number=1, repeat=repeat))


def row(name, own, baseline, other, check=""):
    return (
        name,
        f"{own * 1e3:,.3g} ms" if own < 1 else f"{own:.3g} s",
        f"{baseline}, {other:.3g} s",
        f"{other / own:,.1f}",
        check,
    )


def rows(folder):
    yield "Algorithm", "Time", "Baseline", "Times faster", "Agreement"
    yield ("---",) * 5
    yield from svm(folder)
    yield enhancement()
    yield from network()


def svm(folder):
    cases = read_cohort(inputs.cancer_slices(folder / "slices"))
    x, y = pooled(read_labelled_cases(cases, ["adc", "hbv", "ktrans"], [PRESETS["paper"]])[0])

    def oracle(nu, gamma):
        weights, start = np.where(y, gamma, 1 - gamma), time.perf_counter()
        model = NuSVC(kernel="linear", nu=nu * len(y) / weights.sum())
        try:
            model.fit(x, y, weights)
        except ValueError:  # How it reports some of the points at which w = 0.
            return None, time.perf_counter() - start
        return model.coef_[0], time.perf_counter() - start

    point = 0.6 * 2 * 0.9 * y.mean(), 0.9
    rates = class_rates(*point, y.mean())
    (expected, other), w = oracle(*point), Problem(x, y).solve(rates).w
    cosine = w @ expected / np.linalg.norm(w) / np.linalg.norm(expected)
    yield row(
        f"One SVM fit, {len(y):,} pixels",
        best(lambda: Problem(x, y).solve(rates)),
        "NuSVC",
        other,
        f"cosine {cosine:.7f}",
    )
    feasible = [
        (nu, gamma) for nu in NUS for gamma in GAMMAS if is_feasible(class_rates(nu, gamma, y.mean()))
    ]
    other = np.mean([oracle(*point)[1] for point in feasible[::EVERY]]) * len(feasible)
    own = best(lambda: Problem(x, y).solve_all(make_grid("paper", y.mean())))
    yield row(f"The 850-point grid, {len(feasible)} feasible", own, "NuSVC", other)


def enhancement():
    frames = inputs.dynamic()
    depth, height, width = frames.values.shape[1:]
    middle = frames.values[
        :, depth // 4 : -depth // 4, height * 3 // 8 : -height * 3 // 8, width * 3 // 8 : -width * 3 // 8
    ]
    signal = middle.reshape(len(frames.axis), -1)
    signal = signal[:, signal.min(0) > 0]
    minutes = (frames.axis - find_bolus(frames.axis, signal)) / 60
    curves = (signal / signal[minutes <= 0].mean(0) - 1).T
    curves = curves[enhances(minutes, curves.T)]
    own, fits = best(lambda: fit_brix(minutes, curves), 3), fit_brix(minutes, curves).T
    chosen = range(0, len(curves), len(curves) // 400)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        others = [_curve_fit(minutes, curves[index]) for index in chosen]
    other = (time.perf_counter() - start) / len(chosen) * len(curves)
    residuals = np.array(
        [
            [np.sum((brix(minutes, *fit) - curves[index]) ** 2) for fit in (fits[index], theirs)]
            for index, theirs in zip(chosen, others, strict=True)
            if theirs is not None
        ]
    )
    check = f"total residual {residuals[:, 0].sum() / residuals[:, 1].sum():.4f} of its"
    return row(f"DCE fit, {len(curves):,} enhancing voxels", own, "curve_fit", other, check)


def _curve_fit(minutes, curve):
    try:
        return curve_fit(brix, minutes, curve, (1, 2, 0.1))[0]
    except RuntimeError:
        return None


def network():
    model, scan = load_model(SHIPPED_MODEL), prepare(as_intensity(inputs.flair(), "FLAIR"))
    unet, plan = TorchUNet.of(model.network), Settings(steps=30).plan
    adaptation = Adaptation(model, [scan], [predict(unet, scan)], [], plan, torch.device("cpu"))
    plain = copy.deepcopy(unet).train()
    optimizer, x = (
        torch.optim.Adam(plain.parameters()),
        torch.rand(plan.schedule.batch, unet.architecture.inputs, plan.patch, plan.patch),
    )

    def plain_steps():
        for _ in range(plan.schedule.steps):
            optimizer.zero_grad()
            dice_loss(plain(x)[:, 0].sigmoid(), x[:, 0].round()).backward()
            optimizer.step()

    name = f"{plan.schedule.steps} adaptation steps, with sampling"
    baseline = "plain float32 steps on patches of that size", best(plain_steps, 3)
    yield row(name, best(adaptation.run, 3), *baseline)
    with mock.patch("mr_lesion_common.network.devices.has_bfloat16", return_value=False):
        yield row("The same without bfloat16", best(adaptation.run, 3), *baseline)
    whole = torch.rand(len(scan.image), unet.architecture.inputs, 256, 256)
    with torch.no_grad():
        other = best(lambda: [unet(part) for _ in range(2) for part in whole.split(4)], 3)
    yield row(
        "Segmenting a thick-slice scan, with numpy",
        best(lambda: predict(NumpyUNet(model.network), scan), 3),
        "torch in float32 on 256 x 256",
        other,
    )
