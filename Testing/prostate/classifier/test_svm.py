import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from prostate_localization.classifier.logistic import fit_logistic
from prostate_localization.classifier.svm import InfeasibleError, OverlapError, Problem, class_rates
from prostate_localization.estimator import TwoNuSVC
from prostate_localization.training.selection import Search, assign_folds, make_grid


def clouds(seed, n=600, d=3, gap=1.3):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.2
    return rng.normal(size=(n, d)) * rng.uniform(0.5, 1.5, d) + gap * y[:, None], y


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("nu", "gamma"), [(0.153, 0.5), (0.16, 0.7), (0.2, 0.85)])
def test_the_solution_is_that_of_nusvc(seed, nu, gamma):
    x, y = clouds(seed, d=2 + seed)
    weights = np.where(y, gamma, 1 - gamma)
    oracle = NuSVC(kernel="linear", nu=nu * len(y) / weights.sum(), tol=1e-7).fit(x, y, weights)
    own = TwoNuSVC(nu, gamma).fit(x, y)
    w, expected = own.coef_[0], oracle.coef_[0]
    assert w @ expected / np.linalg.norm(w) / np.linalg.norm(expected) > 1 - 1e-6
    assert np.allclose(own.decision_function(x), oracle.decision_function(x), atol=0.08)


@pytest.mark.parametrize("seed", range(5))
def test_the_rates_bound_each_class_s_margin_errors(seed):
    x, y = clouds(seed)
    rates = np.random.default_rng(seed).uniform(0.5, 0.9, 2)
    margins = Problem(x, y).solve(tuple(rates))(x) * np.where(y, 1, -1)
    for side, rate in zip((y, ~y), rates, strict=True):
        assert np.mean(margins[side] < 1 - 1e-2) <= rate <= np.mean(margins[side] <= 1 + 1e-2)


def test_infeasible_points_and_overlapping_hulls_are_detected():
    x, y = clouds(0, gap=0.5)
    with pytest.raises(InfeasibleError):
        Problem(x, y).solve(class_rates(0.5, 0.5, y.mean()))
    with pytest.raises(OverlapError):
        Problem(x, y).solve((0.1, 0.1))


def test_the_grid_s_shortcuts_change_no_answer():
    x, y = clouds(1)
    problem, grid = Problem(x, y), make_grid("paper", y.mean())
    assert len(grid) == 850
    for rates, fast in list(zip(grid, problem.solve_all(grid), strict=True))[::5]:
        try:
            alone = problem.solve(rates)
        except (InfeasibleError, OverlapError):
            assert fast is None
        else:
            assert np.allclose(fast.w, alone.w, rtol=0.02, atol=0.02)


@parametrize_with_checks([TwoNuSVC()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_grid_search():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), TwoNuSVC()), {"twonusvc__gamma": [0.5, 0.8]}, scoring="roc_auc"
    )
    assert search.fit(*clouds(0)).best_score_ > 0.85


def test_logistic_regression_agrees_with_scikit_learn():
    x, y = clouds(2)
    oracle = LogisticRegression(alpha=2.0, fit_intercept=False, tol=1e-10).fit(x, y)
    assert np.allclose(fit_logistic(x, y, precision=2.0), oracle.coef_[0], atol=1e-4)


def test_each_criterion_picks_its_own_point():
    nan = np.nan
    figures = [[0.1, 0.2, 0.3, nan], [0.5, 0.8, 0.9, nan], [0.05, 0.25, 0.4, nan], [0.8, 0.85, 0.9, nan]]
    found = Search(list("abcd"), *np.array(figures))
    assert [found.ranked(name)[0] for name in ("errors", "detection", "auc")] == list("abc")
    assert "d" not in found.ranked("auc")


def test_folds_keep_a_person_together_and_each_holds_cancer():
    ill = np.array([1, 0, 1, 1, 0, 0, 0], bool)
    folds = assign_folds(list("aabcdef"), ill)
    assert folds[0] == folds[1] and set(folds[ill]) == set(folds)
