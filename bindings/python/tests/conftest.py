import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import isobit

CHECKOUT = Path(__file__).resolve().parents[3]


@pytest.fixture
def checkout():
    return CHECKOUT


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command_line():
    """Runs the checkout's command line, cold."""

    def run(*words):
        return subprocess.run(["node", CHECKOUT / "dist/cli/isobit.cjs", *words], check=True, capture_output=True)

    return run


@pytest.fixture
def shared_data():
    folder = Path(os.environ.get("ISOBIT_DATA", CHECKOUT.parent / "shared/data"))
    if not folder.is_dir() and not os.environ.get("CI"):
        pytest.skip(f"there are no public data in {folder}")
    return folder


@pytest.fixture(scope="session")
def events():
    return np.random.default_rng(1).normal(0.3, 1.2, 500)


@pytest.fixture
def gaussian():
    """Its range is wide enough for the closed forms of a whole Gaussian to hold."""
    return {
        "pdf": "gaussian(x, mean, sigma)",
        "range": {"x": (-30, 30)},
        "param": {"mean": (0, -5, 5), "sigma": (1, 0.1, 3)},
    }


@pytest.fixture(scope="session")
def sweep():
    return isobit.simulate_sweep(frames=12, oscillation=1, size=(256, 256))
