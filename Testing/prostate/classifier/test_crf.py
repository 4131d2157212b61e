import itertools

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, logsumexp

from prostate_localization.classifier.crf import Graph, fit_kappa, mean_field
from prostate_localization.classifier.logistic import objective


def small(seed):
    rng = np.random.default_rng(seed)
    mask = np.ones((1, 3, 4), bool)
    mask[0, 0, 0] = False
    return Graph.of(mask, rng.normal(size=(11, 2)), 1), rng.normal(size=11), rng


def energy(graph, unary, kappa, signs):
    i, j = graph.ends
    return signs @ unary / 2 + (signs[..., i] * signs[..., j]) @ (graph.mu @ kappa)


@pytest.mark.parametrize("seed", range(4))
def test_mean_field_matches_enumeration_under_weak_coupling(seed):
    graph, unary, _ = small(seed)
    kappa, states = np.array([0.12, -0.02, -0.02]), np.array(list(itertools.product((-1, 1), repeat=11)))
    energies = energy(graph, unary, kappa, states)
    exact = np.exp(energies - logsumexp(energies)) @ (states > 0)
    error = np.abs(expit(mean_field(unary, graph.coupling(kappa))) - exact).max()
    assert error < min(0.012, np.abs(expit(unary) - exact).max() / 3)


@pytest.mark.parametrize("seed", range(3))
def test_the_pseudo_likelihood_and_its_gradient_follow_from_the_joint_model(seed):
    graph, unary, rng = small(seed)
    y, kappa = rng.random(11) < 0.5, rng.normal(0, 0.3, 3)
    signs = np.where(y, 1, -1)

    def direct(kappa):
        flipped = energy(graph, unary, kappa, signs * (1 - 2 * np.eye(11)))
        return -np.log(expit(energy(graph, unary, kappa, signs) - flipped)).sum() + kappa @ kappa / 2 / 0.25

    loss, gradient = objective(kappa, graph.neighbour_sums(y), y, unary, 4.0)
    assert loss == pytest.approx(direct(kappa))
    assert np.allclose(gradient, approx_fprime(kappa, direct), atol=1e-4)
    assert np.allclose(approx_fprime(fit_kappa(graph.neighbour_sums(y), y, unary, 0.5), direct), 0, atol=1e-4)


def test_neighbours_across_thick_slices_count_for_less():
    graph = Graph.of(np.ones((2, 1, 2), bool), np.zeros((4, 1)), 1 / 3)
    assert graph.coupling(np.array([1.0, 0])).toarray()[0] == pytest.approx([0, 1, 1 / 9, 0])
