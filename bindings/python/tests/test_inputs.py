"""Arrays and tables as data."""

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table

import isobit

LINE = {"formula": "y ~ a + b*x", "param": {"a": 0, "b": 0}}
X = np.linspace(0, 1, 9) / 3
Y = 1 + 2 * X + np.sin(40 * X) / 10


def line_of(run):
    return [run.result["parameters"][name]["value"] for name in "ba"]


def test_the_example_of_the_docs(events):
    run = isobit.fit(data={"x": events}, pdf="gaussian(x, mean, 1)", range={"x": (-10, 10)}, param={"mean": (0, -5, 5)})
    assert run.result["parameters"]["mean"]["value"] == pytest.approx(events.mean(), abs=1e-4)
    assert run.result["parameters"]["mean"]["error"] == pytest.approx(len(events) ** -0.5, rel=1e-3)


@pytest.mark.parametrize(
    "table",
    [
        {"x": list(X), "y": tuple(Y)},
        {"x": X.astype(">f8"), "y": np.repeat(Y, 2)[::2]},
        np.rec.fromarrays([X, Y], names="x,y"),
        pd.DataFrame({"x": X, "y": Y, "when": pd.Timestamp(0), "lists": [[1] * i for i in range(9)], 7: None}),
        pd.DataFrame({"x": X, "y": Y}).set_index("x"),
        pd.Series(Y, index=pd.Index(X, name="x"), name="y"),
        Table({"x": X, "y": Y, "spectrum": np.ones((9, 3)), "name": ["é"] * 9}),
        QTable({"x": X * units.s, "y": Y * units.Jy}),
    ],
)
def test_every_kind_of_table_keeps_every_bit(table):
    run = isobit.curve(table, **LINE)
    assert run.result == isobit.curve({"x": X, "y": Y}, **LINE).result
    assert line_of(run) == pytest.approx(np.polyfit(X, Y, 1))


def test_a_matrix_has_its_columns_named():
    run = isobit.curve(np.column_stack([X, Y]), columns=["x", "y"], **LINE)
    assert line_of(run) == pytest.approx(np.polyfit(X, Y, 1))


WILD = np.where(np.arange(9) == 2, 999, np.round(10 * Y)).astype(int)


@pytest.mark.parametrize(
    "table",
    [
        {"x": X, "y": np.ma.masked_equal(WILD, 999)},
        {"x": X, "y": [None if y == 999 else y for y in WILD]},
        Table({"x": X, "y": MaskedColumn(WILD, mask=WILD == 999)}),
        QTable({"x": X, "y": MaskedColumn(WILD, mask=WILD == 999, unit="Jy")}),
        pd.DataFrame({"x": X, "y": pd.array(WILD, dtype="Int64")}).replace(999, pd.NA),
    ],
)
def test_what_is_masked_is_left_out_with_a_warning_at_the_callers_line(table):
    with pytest.warns(isobit.IsobitWarning, match="1 row is left out") as caught:
        run = isobit.curve(table, **LINE)
    assert caught[0].filename == __file__
    assert line_of(run) == pytest.approx(np.polyfit(X[WILD < 999], WILD[WILD < 999], 1))


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_text_can_be_cut_on(dtype):
    table = pd.DataFrame({"x": X, "y": Y, "band": pd.Series(list("ggrgrgrgg"), dtype=dtype)})
    kept = table[table.band == "g"]
    assert line_of(isobit.curve(table, **LINE, cut="band == 'g'")) == pytest.approx(np.polyfit(kept.x, kept.y, 1))


def test_errors_and_covariances_may_be_arrays():
    errors = 0.1 + X
    expected = np.polyfit(X, Y, 1, w=1 / errors)
    assert line_of(isobit.curve({"x": X, "y": Y}, **LINE, sigma=errors)) == pytest.approx(expected)
    assert line_of(isobit.curve({"x": X, "y": Y}, **LINE, covariance=np.diag(errors**2))) == pytest.approx(expected)


def test_a_run_on_a_table_is_verified_against_that_table():
    table = pd.DataFrame({"x": X, "y": Y})
    isobit.curve(table, **LINE, out="line")
    assert isobit.verify("line", inputs=table).result["reproduced"]
    with pytest.raises(isobit.AnalysisError, match="input changed"):
        isobit.verify("line", inputs=table + 1e-15)


def test_a_limit_may_be_open():
    limits = {"a": (0, -np.inf, np.float32(0.5)), "b": (np.int64(0), None, np.inf)}
    run = isobit.curve({"x": X, "y": Y}, formula=LINE["formula"], param=limits, sigma=0.1, check=False)
    assert run.result["parameters"]["a"]["value"] == pytest.approx(0.5)


def test_a_cube_may_be_astropys():
    simulated = isobit.simulate_cube(size=(48, 48, 64), galaxies=3, snr=(20, 30), widths=(3, 10), out="cube")
    with fits.open("cube/cube.fits") as cube:
        catalogue = isobit.find_sources(cube).table("catalogue.csv")
    assert len(catalogue["flux"]) > 0
    np.testing.assert_equal(catalogue, isobit.find_sources(simulated / "cube.fits").table("catalogue.csv"))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"x": X, "y": Y[1:]}, {}, "differ in length"),
        ({"x": X, "y": Y + 1j}, {}, "not numbers"),
        ({"x": X, "y": 3}, {}, "data: it needs a path or an array"),
        (pd.DataFrame(np.ones((3, 2)), columns=["x", "x"]), {}, "same name"),
        ("nowhere.csv", {}, "nowhere.csv: no such file"),
        ("line.csv", {"sigma": Y}, "sigma: an array needs data that are given as columns"),
        ({"x": X, "y": Y}, {"loss_scale": -1}, "^`loss_scale` must be from"),
        ({"x": X, "y": Y}, {"loss": print}, "^loss: a value of type"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(isobit.InputError, match=message):
        isobit.curve(data, **LINE, **options)
