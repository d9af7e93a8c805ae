"""Failures, Ctrl-C, progress, and the life of the process that does the work."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import isobit
from isobit import _jobs, _server


@pytest.fixture
def guide(checkout):
    return checkout / "examples/neutrons/guide.instr"


def server_pid():
    return _server.server()._process.pid


def after(seconds, pid, number):
    threading.Timer(seconds, os.kill, (pid, number)).start()


def test_an_answer_that_cannot_be_trusted_raises_with_its_run(events, gaussian):
    options = {**gaussian, "steps": 10, "warm_up": 0}
    with pytest.raises(isobit.AnalysisError) as caught:
        isobit.sample({"x": events}, **options)
    assert caught.value.run.result["converged"] is False
    assert isobit.sample({"x": events}, **options, check=False).failure == str(caught.value)


def test_ctrl_c_cancels_a_job_that_shows_its_progress_and_keeps_the_server(guide, capsys, monkeypatch):
    before = isobit.trace(guide, rays=1000, out="run")
    pid = server_pid()
    monkeypatch.setattr(_jobs, "BAR_DELAY_SECONDS", 0)
    monkeypatch.setattr(_server, "GRACE_SECONDS", 60)
    after(1.5, os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        isobit.trace(guide, rays=1e13, out="run")
    assert "tracing:   0%|" in capsys.readouterr().err
    assert sorted(path.name for path in Path("run").iterdir()) == list(before.files)
    assert isobit.trace(guide, rays=1000, quiet=True).result == before.result
    assert capsys.readouterr().err == ""
    assert server_pid() == pid


def test_a_server_that_does_not_heed_ctrl_c_is_replaced(guide, monkeypatch):
    monkeypatch.setattr(_server, "GRACE_SECONDS", 0.1)
    os.kill(server_pid(), signal.SIGSTOP)
    after(0.2, os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        isobit.trace(guide, rays=1000)
    assert isobit.trace(guide, rays=1000).result["rays"] == 1000


def test_a_server_that_dies_is_an_error_once(guide):
    after(0.3, server_pid(), signal.SIGKILL)
    with pytest.raises(isobit.BackendError, match="killed by signal 9"):
        isobit.trace(guide, rays=1e13)
    assert isobit.trace(guide, rays=1000).result["rays"] == 1000


def test_threads_take_turns(guide):
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(lambda rays: isobit.trace(guide, rays=rays, quiet=True), range(1000, 1006))
    assert [run.result["rays"] for run in runs] == list(range(1000, 1006))


def test_the_environment_is_that_of_the_call(monkeypatch, tmp_path):
    isobit.doctor()
    monkeypatch.setenv("ISOBIT_SIDECAR_DIR", str(tmp_path / "elsewhere"))
    with pytest.raises(isobit.BackendError, match="elsewhere"):
        isobit.simulate_events(backend="cuda")


def test_a_missing_or_old_node_says_how_to_get_one(monkeypatch, tmp_path):
    isobit.shutdown()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(isobit.BackendError, match="none is on PATH.*conda install -c conda-forge nodejs"):
        isobit.doctor()
    Path("node").write_text("#!/bin/sh\necho v18.19.0\n")
    Path("node").chmod(0o755)
    with pytest.raises(isobit.BackendError, match="node is v18.19.0.*conda install"):
        isobit.doctor()


def test_isobit_names_the_javascript(monkeypatch, checkout):
    monkeypatch.setenv("ISOBIT", "nowhere.cjs")
    with pytest.raises(isobit.BackendError, match=r"\$ISOBIT names nowhere.cjs"):
        isobit.doctor()
    Path("mine.cjs").write_text(
        f"fs = require('fs'); fs.writeFileSync('ran', ''); require('{checkout}/dist/cli/isobit.cjs')"
    )
    monkeypatch.setenv("ISOBIT", "mine.cjs")
    assert isobit.doctor().result["versions"]["isobit"] == isobit.__version__
    assert Path("ran").exists()
