"""Loaded likelihoods, against closed forms, and in the hands of iminuit and emcee."""

import multiprocessing

import emcee
import numpy as np
import pytest
from iminuit import Minuit

import isobit


@pytest.fixture
def nll(events, gaussian):
    with isobit.likelihood({"x": events}, **gaussian) as loaded:
        yield loaded


def test_value_and_gradient(nll, events):
    mean, sigma = 0.1, 1.5
    pulls = (events - mean) / sigma
    assert nll(mean, sigma) == pytest.approx(np.sum(pulls**2 / 2 + np.log(sigma * np.sqrt(2 * np.pi))), rel=1e-12)
    assert nll.grad([mean, sigma]) == pytest.approx([-pulls.sum() / sigma, np.sum(1 - pulls**2) / sigma], rel=1e-10)
    assert nll(sigma=sigma) == nll(0, sigma)
    assert nll(0, 4) == np.inf
    assert list(nll.log_prob([[mean, sigma], [0, -1], [0, 1]])) == [-nll(mean, sigma), -np.inf, -nll()]
    with pytest.raises(isobit.InputError, match=r"a point has 2 values \(mean, sigma\), not 3"):
        nll(1, 2, 3)


def test_iminuit_takes_its_names_limits_and_gradient(nll, events):
    minuit = Minuit(nll, **nll.start).migrad().hesse()
    assert minuit.valid
    assert minuit.ngrad > 0
    assert minuit.limits["sigma"] == (0.1, 3)
    assert list(minuit.values) == pytest.approx([events.mean(), events.std()], abs=1e-3)
    assert minuit.errors["mean"] == pytest.approx(events.std() / np.sqrt(len(events)), rel=0.01)


def test_emcee_samples_a_curves_posterior_with_its_prior():
    y = np.array([1.0, 2.0, 1.5, 3.5])
    model = {"formula": "y ~ a", "sigma": 2, "param": {"a": 0}, "prior": {"a": "normal(0, 1)"}}
    # The data and the prior weigh the same, so the posterior is halfway, with half the variance.
    with isobit.posterior({"y": y}, **model) as posterior:
        assert posterior.grad(3) == pytest.approx([2 * (3 - y.mean() / 2)])
        sampler = emcee.EnsembleSampler(16, 1, posterior.log_prob, vectorize=True)
        sampler.random_state = np.random.RandomState(1).get_state()
        sampler.run_mcmc(np.linspace(0, 2, 16)[:, None], 600)
    draws = sampler.get_chain(discard=100)
    assert (draws.mean(), draws.std()) == pytest.approx((y.mean() / 2, np.sqrt(0.5)), abs=0.12)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_outlives_its_server_and_goes_to_other_processes(nll):
    points = [[0.1, 1.0], [0.2, 1.1]]
    expected = list(nll.log_prob(points))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(nll.log_prob, points) == expected
    assert nll.log_prob(points[0]) == expected[0]
    isobit.shutdown()
    assert nll.log_prob(points[1]) == expected[1]
    nll.close()
    with pytest.raises(isobit.InputError, match="closed"):
        nll()
