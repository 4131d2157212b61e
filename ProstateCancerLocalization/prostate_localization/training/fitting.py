"""Fitting a model: SVM, Platt scaling, operating point, CRF and lesion scores, in that order."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.progress import Progress, Step, silent

from ..classifier.crf import Graph, fit_jointly, fit_kappa, mean_field
from ..classifier.decision import GLAND_SLICES, core_levels
from ..classifier.features import svm_scale
from ..classifier.logistic import fit_platt
from ..classifier.model import Model, save_model
from ..settings import Recipe
from .cases import LabelledCase, census, pooled, pooled_log_odds, read_labelled_cases, shared_channels
from .selection import Search, assign_folds, search, solve_best
from .t2_prior import add_t2, with_computed_high_b

TAUS = (0.003, 0.01, 0.03, 0.1, 1.0)
DICE_NOISE = 0.01
BENIGN_RATE = 0.36
"""The share of benign training cases that may keep a finding."""
CANCER_RATE = 0.85
"""The share of training cancers that keep one, whatever it costs on benign cases."""
CRF_STRENGTHS, CRF_EDGES = (0.25, 0.5, 1.0), (1.0, 2.0)
"""The coupling of equal neighbours, and the step in log-odds at which it is gone."""
FINDINGS_PER_ZONE, LEVEL_CLEARANCE = 0.4, 0.1
MAX_RISE = 1.5
"""Any higher, and plain cancers are missed."""
MAX_FALL = 1.0
"""A computed high-b image has less contrast than the real ones that set `min_level`, so its level may also fall."""
MAX_TUNING_PIXELS = 150_000


def train_cohort(
    cohort: str | Path,
    output: str | Path,
    recipe: Recipe | None = None,
    *,
    channels: Sequence[str] | None = None,
    t2_cohort: str | Path | None = None,
    gland_cohort: str | Path | None = None,
    computed_high_b: bool = False,
    leave_out: Collection[str] = (),
    progress: Progress = silent,
) -> Model:
    """Train on the channels that all cases share, and save.

    `t2_cohort` adds T2 from a few more cases, and `gland_cohort` holds whole volumes where `cohort` holds slices.
    """
    check_new_file(Path(output))
    recipe = recipe or Recipe()
    listed = [case for case in read_cohort(cohort, roles=["lesion"]) if case.person not in leave_out]
    channels = shared_channels(listed, channels)
    if t2_cohort and "t2" in channels:
        raise InputError("The cohort already has T2. Leave out --t2-cohort.")
    [cases] = read_labelled_cases(listed, channels, [recipe], progress)
    progress(Step("Training"))
    model = train(cases, recipe)
    if t2_cohort:
        [extra] = read_labelled_cases(read_cohort(t2_cohort), ["t2", *channels], [recipe], progress)
        model = add_t2(model, extra)
    if computed_high_b:
        model = with_computed_high_b(model)
    if gland_cohort:
        [cases] = read_labelled_cases(read_cohort(gland_cohort), model.channels, [recipe], progress)
    if gland_cohort or not t2_cohort:
        model = set_gland_level(model, cases)
    save_model(model, output)
    return model


def train(cases: Sequence[LabelledCase], recipe: Recipe) -> Model:
    cases = used_by(recipe, cases)
    model = fit_svm(cases, recipe, search_grid(cases, recipe))
    model = (fit_crf if recipe.crf == "likelihood" else tune_crf)(model, cases)
    return calibrate(model, cases, limit=recipe.false_positive_rate is None)


def used_by(recipe: Recipe, cases: Sequence[LabelledCase]) -> list[LabelledCase]:
    if (count := census(cases)["cancers"]) < 2:
        raise InputError(
            f"Training needs 2 patients with cancer inside the {recipe.zone.upper()}, and has {count}. Add cases."
        )
    return [case for case in cases if recipe.benign or case.has_cancer]


def search_grid(cases: Sequence[LabelledCase], recipe: Recipe) -> Search:
    x, y = pooled(cases)
    return search(x * svm_scale(cases[0].pixels, x, recipe.features), y, _pixel_folds(cases), recipe.grid)


def fit_svm(cases: Sequence[LabelledCase], recipe: Recipe, found: Search) -> Model:
    """A model with its operating point, and κ = 0."""
    x, y = pooled(cases)
    scale = svm_scale(cases[0].pixels, x, recipe.features)
    rates, plane = solve_best(x * scale, y, found, recipe.criterion)
    slope, intercept = fit_platt(plane(x * scale), y)
    model = _linear_model(cases, recipe, slope * plane.w * scale, slope * plane.b + intercept)
    model.training["rates"] = list(map(float, rates))
    if recipe.false_positive_rate is None:
        return _tuned_for_dice(model, _tuning_set(cases))
    return replace(
        model, bias=float(np.quantile(pooled_log_odds(model, cases)[~y], 1 - recipe.false_positive_rate))
    )


def fit_crf(model: Model, cases: Sequence[LabelledCase]) -> Model:
    """Learn κ with the SVM fixed, and τ by cross-validation."""
    cases = _tuning_set(cases)
    y = pooled(cases)[1]
    sums = np.concatenate([case.neighbour_sums for case in cases])
    u = pooled_log_odds(model, cases) - model.bias
    tau = _best_tau(cases, lambda used, tau: (u, fit_kappa(sums[used], y[used], u[used], tau)))
    return replace(model, kappa=fit_kappa(sums, y, u, tau).tolist(), training=model.training | {"tau": tau})


def tune_crf(model: Model, cases: Sequence[LabelledCase]) -> Model:
    """The κ of best training Dice, among those that bind alike neighbours and let go where the SVM sees an edge."""
    cases = _tuning_set(cases)
    y, unary = pooled(cases)[1], pooled_log_odds(model, cases) - model.bias
    graph = Graph.join([case.pixels.graph for case in cases])
    slopes = np.abs([model.weights[name] for name in cases[0].pixels.names])
    options = [strength * np.r_[1, -slopes / edge] for strength in CRF_STRENGTHS for edge in CRF_EDGES]
    dice = [_mean_dice(mean_field(unary, graph.coupling(kappa)) > 0, y, cases) for kappa in options]
    return replace(model, kappa=options[int(np.argmax(dice))].tolist())


def set_gland_level(model: Model, cases: Sequence[LabelledCase]) -> Model:
    """Raise the lesion level, for masks of many slices, until benign glands have few findings."""
    benign = [
        case.for_model(model).classifier(model)
        for case in cases
        if not case.has_cancer and len(set(case.slices)) >= GLAND_SLICES
    ]
    if model.min_level is None or not benign:
        return model
    margins = sorted(
        (margin for one in benign for _, margin in one.lesion_margins(one.field())), reverse=True
    )
    allowed = int(FINDINGS_PER_ZONE * len(benign))
    rise = margins[allowed] + LEVEL_CLEARANCE if allowed < len(margins) else -np.inf
    return replace(
        model,
        gland_level=model.min_level + float(np.clip(rise, -MAX_FALL * model.computed_high_b, MAX_RISE)),
        training=model.training | {"benign_glands": len(benign)},
    )


def fit_classical_crf(cases: Sequence[LabelledCase], recipe: Recipe) -> Model:
    """The paper's baseline: node and edge weights learned together, with no SVM and no bias selection."""
    cases = _tuning_set(cases)
    x, y = pooled(cases)
    sums = np.concatenate([case.neighbour_sums for case in cases])

    def fit(used: np.ndarray, tau: float) -> tuple[np.ndarray, np.ndarray]:
        w, b, kappa = fit_jointly(x[used], sums[used], y[used], tau)
        return x @ w + b, kappa

    w, b, kappa = fit_jointly(x, sums, y, _best_tau(cases, fit))
    return replace(_linear_model(cases, recipe, w, b), kappa=kappa.tolist())


def calibrate(model: Model, cases: Sequence[LabelledCase], *, limit: bool) -> Model:
    """Scale lesion scores on slices with and without cancer; with `limit`, also set which lesions are kept."""
    levels = [
        core_levels(model.log_odds(case.pixels.features), case.slices, model.spacing_mm**2) for case in cases
    ]
    ill = np.concatenate([np.isin(np.unique(case.slices), case.slices[case.y]) for case in cases])
    if not ill.all():
        slope, intercept = fit_platt(np.concatenate(levels), ill)
        model = replace(model, calibration=[slope, intercept]) if slope > 0 else model
    if not limit:
        return model
    benign = [level.max() for level, case in zip(levels, cases, strict=True) if not case.has_cancer]
    cancers = [level.max() for level, case in zip(levels, cases, strict=True) if case.has_cancer]
    level = (
        min(np.quantile(benign, 1 - BENIGN_RATE), np.quantile(cancers, 1 - CANCER_RATE))
        if benign
        else model.bias
    )
    return replace(model, min_level=float(level))


def _linear_model(cases: Sequence[LabelledCase], recipe: Recipe, w: np.ndarray, b: float) -> Model:
    first = cases[0]
    weights = dict(zip(first.pixels.names, w.tolist(), strict=True))
    training = {"recipe": asdict(recipe), **census(cases)}
    return Model(
        list(first.study.channels),
        recipe.features,
        recipe.spacing_mm,
        weights,
        float(b),
        [0.0] * (len(w) + 1),
        training=training,
        zone=recipe.zone,
    )


def _tuned_for_dice(model: Model, cases: Sequence[LabelledCase]) -> Model:
    y, log_odds = pooled(cases)[1], pooled_log_odds(model, cases)
    low, high = np.quantile(log_odds, (0.3, 1 - y.mean() / 4))
    biases = np.linspace(low, high, 60)
    # The curve is flat on top and noisy, so the choice is the middle of its top.
    dice = np.array([_mean_dice(log_odds > bias, y, cases) for bias in biases])
    return replace(model, bias=float(biases[dice >= dice.max() - DICE_NOISE].mean()))


def _best_tau(
    cases: Sequence[LabelledCase], fit: Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray]]
) -> float:
    """`fit` learns from the chosen pixels, and returns every pixel's unary and κ."""
    folds, y = _pixel_folds(cases), pooled(cases)[1]
    graph = Graph.join([case.pixels.graph for case in cases])

    def held_out_dice(tau: float) -> float:
        field, couplings = np.zeros(len(y)), np.zeros(len(graph.mu))
        for fold in np.unique(folds):
            u, kappa = fit(folds != fold, tau)
            np.copyto(field, u, where=folds == fold)
            np.copyto(couplings, graph.mu @ kappa, where=folds[graph.ends[0]] == fold)
        return _mean_dice(mean_field(field, graph.matrix(couplings)) > 0, y, cases)

    # A weak prior saturates the marginals, so it must earn more than noise.
    dice = np.array([held_out_dice(tau) for tau in TAUS])
    return TAUS[np.argmax(dice >= dice.max() - DICE_NOISE)]


def _tuning_set(cases: Sequence[LabelledCase]) -> list[LabelledCase]:
    """The cases with cancer, as Dice needs; of a large cohort, an even selection."""
    ill = [case for case in cases if case.has_cancer]
    chosen = ill[:: sum(len(case.y) for case in ill) // MAX_TUNING_PIXELS + 1]
    return chosen if census(chosen)["cancers"] >= 2 else ill


def _pixel_folds(cases: Sequence[LabelledCase]) -> np.ndarray:
    folds = assign_folds([case.person for case in cases], [case.has_cancer for case in cases])
    return np.repeat(folds, [len(case.y) for case in cases])


def _mean_dice(marked: np.ndarray, y: np.ndarray, cases: Sequence[LabelledCase]) -> float:
    starts = np.cumsum([0, *(len(case.y) for case in cases[:-1])])
    both, predicted, true = (np.add.reduceat(mask, starts, dtype=int) for mask in (marked & y, marked, y))
    return float(np.mean(2 * both / (predicted + true)))
