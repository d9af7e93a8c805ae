"""The generated functions, and the runs that they give."""

import html
import inspect
import json
import re
from pathlib import Path

import arviz_base
import numpy as np
import pytest

import isobit


def test_every_command_and_flag_of_the_command_line_is_here(command_line):
    def commands_of(*family):
        listing = command_line(*family, "--help").stdout.decode().split("Commands:")[1]
        return set(re.findall(r"^  ([a-z-]+)", listing, re.MULTILINE)) - {"help", "serve", "simulate"}

    names = commands_of() | {f"simulate {name}" for name in commands_of("simulate")}
    assert {re.sub("[- ]", "_", name) for name in names} <= set(isobit.commands.__all__)
    for name in ("process", "trace", "monomers"):
        function = getattr(isobit, name)
        keywords = {keyword.rstrip("_") for keyword in inspect.signature(function).parameters}
        flags = set(re.findall(r"^  --([a-z-]+)", command_line(name, "--help").stdout.decode(), re.MULTILINE))
        assert {flag.replace("-", "_") for flag in flags - {"json"}} <= keywords
        assert all(f"    {keyword}: " in function.__doc__ for keyword in inspect.signature(function).parameters)


def test_process_gives_the_bytes_of_the_command_line(sweep, command_line):
    sweep.save("sweep")
    flags = ["--mask-circle", "9,9,5", "--mask-circle", "90,9,5", "--no-rejection", "--formats", "mtz"]
    command_line("process", "sweep/images", *flags, "--space-group", "96", "--out", "cold")
    options = {"mask_circle": [(9, 9, 5), (90, 9, 5)], "no_rejection": True, "formats": "mtz", "space_group": 96}
    on_disk = isobit.process(Path("sweep/images"), **options, out="warm")
    in_memory = isobit.process(sweep / "images", **options)
    for name in ("merged.mtz", "result.json", "report.html"):
        assert Path("cold", name).read_bytes() == (on_disk / name).read_bytes() == in_memory.files[name]
    assert on_disk.result == json.loads(Path("cold/result.json").read_text())

    merged = in_memory.table("merged.mtz")
    assert merged["H"].dtype == np.int32
    assert len(merged["IMEAN"]) == in_memory.result["overall"]["unique"]


def test_an_earlier_run_is_a_start(events, gaussian):
    first = isobit.fit({"x": events}, **gaussian)
    second = isobit.fit({"x": events}, **gaussian, start=first)
    assert second.result["nllAtStart"] == pytest.approx(first.result["nll"])


def test_chains_go_to_arviz(events, gaussian):
    run = isobit.sample({"x": events}, **gaussian, sampler="nuts", walkers=3, steps=600)
    posterior = arviz_base.from_dict({"posterior": run.chains()})["posterior"]
    assert dict(posterior.sizes) == {"chain": 3, "draw": 600}
    assert float(posterior["mean"].mean()) == pytest.approx(events.mean(), abs=0.01)
    assert float(posterior["sigma"].mean()) == pytest.approx(events.std(), abs=0.01)


def test_bulky_files_are_read_from_the_folder_and_checked():
    run = isobit.simulate_cube(size=(32, 24, 40), galaxies=1, widths=(3, 5), out="cube")
    assert run.array("cube.fits").shape == (40, 24, 32)
    Path("cube/cube.fits").write_bytes(b"another")
    with pytest.raises(isobit.InputError, match="has changed"):
        run.array("cube.fits")
    with pytest.raises(isobit.InputError, match="not empty"):
        run.save("cube")


def test_shards_gather_to_the_whole(checkout):
    guide = checkout / "examples/neutrons/guide.instr"
    for i in range(2):
        isobit.trace(guide, {"m": 3}, rays=1e4, shard=(i, 2), out="parts")
    assert isobit.gather("parts").files["beam.dat"] == isobit.trace(guide, "m=3", rays=10_000).files["beam.dat"]


def test_jupyter_gets_the_report_as_text_in_a_sandbox(events, gaussian):
    run = isobit.fit({"x": events}, **gaussian)
    before, report = re.fullmatch(r'<iframe ([^<>]*) srcdoc="([^"<>]*)"></iframe>', run._repr_html_()).groups()
    assert " sandbox " in before
    assert html.unescape(report).replace('<base href="about:srcdoc">', "") == run.files["report.html"].decode()
    assert repr(run) == run.summary.rstrip()
