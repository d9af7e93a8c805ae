"""The peers of bench/fits.js and bench/grids.js. Each job prints JSON.

`cpu` leaves out imports, loading and compiling. A fit starts from the values that isobit gets, and gives its compiling as `compiling`.
"""
import json
import math
import sys
import time

import numpy as np


def minuit(nll, start, limits):
    from iminuit import Minuit

    first = time.process_time()
    nll(*start)
    began = time.process_time()
    fit = Minuit(nll, *start)
    fit.errordef, fit.limits = 0.5, limits
    fit.migrad().hesse()
    return {"cpu": time.process_time() - began, "compiling": began - first, "nll": fit.fval}


def roofit(path, pdf):
    """`pdf` is in the language of RooFit's factory. The vectorised CPU backend, on one thread, runs MIGRAD and HESSE."""
    import ROOT

    # Without this it uses no vector instructions.
    ROOT.gEnv.SetValue("RooFit.BatchCompute", "auto")
    space = ROOT.RooWorkspace()
    first = time.process_time()
    model = space.factory(pdf)
    events = ROOT.RooDataSet.from_numpy({"x": np.fromfile(path)}, [space["x"]])
    nll = model.createNLL(events, EvalBackend="cpu", Offset=True)
    nll.getVal()
    minimiser = ROOT.RooMinimizer(nll)
    minimiser.setPrintLevel(-1)
    began = time.process_time()
    minimiser.migrad()
    minimiser.hesse()
    return {"cpu": time.process_time() - began, "compiling": began - first, "nll": nll.getVal()}


def phi(z):
    return 0.5 * math.erfc(-z / math.sqrt(2))


def gaussian(path):
    import numba

    x = np.fromfile(path)

    @numba.njit(fastmath=True)
    def squares(x, mean, sigma):
        total = 0.0
        for value in x:
            total += ((value - mean) / sigma) ** 2
        return total

    def nll(mean, sigma):
        area = sigma * math.sqrt(2 * math.pi) * (phi((5 - mean) / sigma) - phi((-5 - mean) / sigma))
        return squares(x, mean, sigma) / 2 + x.size * math.log(area)

    return minuit(nll, [0, 1], [(-10, 10), (0.5, 1.5)])


def crystal_ball(path):
    import numba

    x = np.fromfile(path)

    @numba.njit(fastmath=True)
    def logs(x, signal, background, mean, sigma, alpha, n, c):
        total, height = 0.0, math.exp(-alpha * alpha / 2)
        for value in x:
            z = (value - mean) / sigma
            peak = math.exp(-z * z / 2) if z > -alpha else height * (1 - (alpha + z) * alpha / n) ** -n
            total += math.log(signal * peak + background * math.exp(c * value))
        return total

    def nll(f, mean, sigma, alpha, n, c):
        tail = math.exp(-alpha * alpha / 2) * n / alpha * (1 - (1 - (alpha - mean / sigma) * alpha / n) ** (1 - n)) / (n - 1)
        area = sigma * (tail + math.sqrt(2 * math.pi) * (phi((10 - mean) / sigma) - phi(-alpha)))
        return -logs(x, f / area, (1 - f) * c / math.expm1(10 * c), mean, sigma, alpha, n, c)

    return minuit(nll, [0.4, 4.9, 0.6, 1.2, 4, -0.2], [(0, 1), (4, 6), (0.2, 1), (0.5, 3), (1.1, 20), (-1, -0.01)])


def jax_gradient(path):
    import jax
    import jax.numpy as jnp
    from jax.scipy.stats import norm

    jax.config.update("jax_enable_x64", True)
    x = jnp.asarray(np.fromfile(path))

    def nll(p, x):
        f, mean, sigma, c = p
        peak = norm.pdf(x, mean, sigma) / (norm.cdf(5, mean, sigma) - norm.cdf(-5, mean, sigma))
        return -jnp.log(f * peak + (1 - f) * c * jnp.exp(c * (x + 5)) / jnp.expm1(10 * c)).sum()

    both, times = jax.jit(jax.value_and_grad(nll)), []
    for _ in range(50):
        began = time.perf_counter()
        value, _ = jax.device_get(both(np.array([0.7, 0, 1, -0.1]), x))
        times.append(time.perf_counter() - began)
    return {"wall": min(times), "nll": float(value)}


def numpy_grid(path, side):
    x, y, error = np.fromfile(path).reshape(3, -1)
    a, b, weight = np.linspace(1.9, 2.1, int(side)), np.linspace(0.9, 1.1, int(side)), 1 / error
    began = time.process_time()
    least = np.inf
    # A row of the grid at a time, which is quicker than all at once.
    for slope in a:
        residuals = (y - slope * x - b[:, None]) * weight
        least = min(least, np.einsum("ij,ij->i", residuals, residuals).min())
    return {"cpu": time.process_time() - began, "chi2": least}


def emcee_pantheon(path):
    import emcee

    zcmb, zhel, mb, dmb = np.loadtxt(path, usecols=(1, 2, 4, 5), unpack=True)
    z = np.linspace(0, zcmb.max(), 1000)

    def log_posterior(p):
        matter, w, offset = p
        if not (0 < matter < 0.6 and -2.2 < w < -0.4 and 23 < offset < 25):
            return -np.inf
        slope = 1 / np.sqrt(matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** (3 * (1 + w)))
        distance = np.concatenate([[0], np.cumsum(slope[1:] + slope[:-1])]) * z[1] / 2
        residuals = (mb - offset - 5 * np.log10((1 + zhel) * np.interp(zcmb, z, distance))) / dmb
        return -residuals @ residuals / 2

    np.random.seed(1)
    sampler = emcee.EnsembleSampler(32, 3, log_posterior)
    began = time.process_time()
    sampler.run_mcmc([0.3476, -1.2212, 23.79] + 1e-3 * np.random.randn(32, 3), 3500)
    cpu = time.process_time() - began
    return {"cpu": cpu, "effective": 32 * 3000 / sampler.get_autocorr_time(discard=500, quiet=True).max()}


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
