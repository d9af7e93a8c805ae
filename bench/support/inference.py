"""pyhf and dynesty, for bench/limits.js and bench/nested.js. Each job prints JSON; imports are not timed."""
import json
import math
import sys
import time

import numpy as np


def model_of(path: str, highest: float):
    import pyhf

    with open(path) as file:
        workspace = pyhf.Workspace(json.load(file))
    model = workspace.model()
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0, highest)
    return model, workspace.data(model), bounds


def check(path: str, limits: str) -> dict:
    """pyhf's CLs at an observed limit and five expected ones, and its significances, from tight fits."""
    import pyhf
    from scipy.stats import norm

    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-12))
    values = json.loads(limits)
    model, data, bounds = model_of(path, 3 * max(*values, 1))
    tests = [pyhf.infer.hypotest(mu, data, model, par_bounds=bounds, return_expected_set=True) for mu in values]
    found, expected = pyhf.infer.hypotest(0, data, model, par_bounds=bounds, test_stat="q0", return_expected=True)
    _, twice_nll = pyhf.infer.mle.fit(data, model, par_bounds=bounds, return_fitted_val=True)
    return {
        "cls": [float(tests[0][0])] + [float(tests[k + 1][1][k]) for k in range(5)],
        "significance": float(norm.isf(found)),
        "expected": float(norm.isf(expected)),
        "nll": float(twice_nll) / 2,
    }


def limit(path: str) -> dict:
    """Its own search with its defaults, but not from 0, where its CLs is NaN."""
    from pyhf.infer.intervals.upper_limits import toms748_scan

    began = time.process_time()
    model, data, bounds = model_of(path, 10)
    observed, expected = toms748_scan(data, model, 0.01, 10, par_bounds=bounds)
    return {"cpu": time.process_time() - began, "upper": float(observed), "expected": [float(x) for x in expected]}


def nested(path: str, formula: str, limits: str, live: str) -> dict:
    """`formula` is NumPy's, of the column x and the parameters p. The table's columns are x, y and e."""
    import dynesty

    x, y, e = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    low, high = np.array(json.loads(limits)).T
    curve = eval(f"lambda x, p: {formula}", vars(np))
    constant = -np.log(e * math.sqrt(2 * math.pi)).sum()

    def log_likelihood(p):
        pulls = (y - curve(x, p)) / e
        return constant - pulls @ pulls / 2

    began = time.process_time()
    # With its default bootstrap, the bounds of several modes grow so large that a run takes many times as long.
    settings = {"nlive": int(live), "bootstrap": 0, "rstate": np.random.default_rng(1)}
    sampler = dynesty.NestedSampler(log_likelihood, lambda u: low + u * (high - low), len(low), **settings)
    # Its default stops so early with many live points that the rest of the evidence is most of the error.
    sampler.run_nested(print_progress=False, dlogz=0.05)
    results = sampler.results
    return {"cpu": time.process_time() - began, "logEvidence": results.logz[-1], "error": results.logzerr[-1]}


def many(job: str, cases: str) -> list:
    return [globals()[job](*case) for case in json.loads(cases)]


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
