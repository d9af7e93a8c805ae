"""What a call from Python costs. Usage: PYTHONPATH=bindings/python python bench/python.py [BACKEND]"""

import statistics
import sys
import time

import numpy as np

import isobit

backend = sys.argv[1] if len(sys.argv) > 1 else "wasm"
model = {
    "pdf": "gaussian(x, mean, sigma)",
    "range": {"x": (-10, 10)},
    "param": {"mean": (0, -5, 5), "sigma": (1, 0.1, 3)},
    "backend": backend,
    "quiet": True,
}
random = np.random.default_rng(1)


def median_ms(call, times):
    spans = []
    for i in range(times):
        start = time.perf_counter()
        call(i)
        spans.append(time.perf_counter() - start)
    return 1e3 * statistics.median(spans)


def row(name, milliseconds):
    print(f"{name:<58}{milliseconds:10.3f} ms")


few = {"x": random.normal(size=1000)}
row("The first fit of 1,000 events, with the server's start", median_ms(lambda _: isobit.fit(few, **model), 1))
row("A later one", median_ms(lambda _: isobit.fit(few, **model), 50))

# With ten events the work is next to nothing, so all of the time is the call's.
with isobit.likelihood({"x": few["x"][:10]}, **model) as nll:
    row("A likelihood and its gradient, 10 events: first 200 calls", median_ms(lambda i: nll(1e-5 * i, 1), 200))
    row("The next 10,000", median_ms(lambda i: nll(1e-5 * i, 1.1), 10_000))
    walkers = random.uniform(0.5, 1.5, (32, 2))
    row("32 points in one call", median_ms(lambda i: nll.log_prob(walkers + 1e-5 * i), 1000))

many = {"x": random.normal(size=10_000_000)}
row("Loading 10 million events", median_ms(lambda _: isobit.likelihood(many, **model).close(), 3))
