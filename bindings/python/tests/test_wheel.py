"""The wheel as users get it: installed outside the checkout, with nothing but Node on PATH."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

MAIN_JOB = """
import json, isobit
sweep = isobit.simulate_sweep(frames=12, oscillation=1, size=(256, 256), format="hdf5", out="sweep")
run = isobit.process(sweep / "images", out="results")
print(json.dumps([isobit.__file__, run.result["lattice"]]))
"""


def test_it_runs_the_main_job(checkout, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *alone, checkout / "bindings/python"], check=True)
    site = tmp_path / "site packages"
    subprocess.run([*pip, "install", *alone, "--no-compile", "--target", site, *tmp_path.glob("*.whl")], check=True)
    Path("bin").mkdir()
    Path("bin/node").symlink_to(shutil.which("node"))
    environment = {"PATH": str(tmp_path / "bin"), "PYTHONPATH": str(site), "HOME": str(tmp_path)}

    def printed(*words):
        return subprocess.run(words, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout

    assert json.loads(printed(sys.executable, "-c", MAIN_JOB)) == [str(site / "isobit/__init__.py"), "tP"]
    assert printed(site / "bin/isobit", "verify", "results").startswith("Reproduced to the byte")
    for needed in ("py.typed", "js/dist/NOTICES.txt", "js/LICENSE", "js/sidecar/main.cpp"):
        assert (site / "isobit" / needed).exists()
