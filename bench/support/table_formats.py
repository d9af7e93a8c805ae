"""Writes one table in every format through astropy, pyarrow, h5py and uproot, and reads any files back with them.

Usage: table_formats.py write FOLDER ROWS | table_formats.py read FILE...
`read` prints {file: {table: {column: cells}}} as JSON, with null for an empty cell.
"""
import json
import math
import sys
import warnings
from pathlib import Path

import numpy as np

warnings.simplefilter("ignore")


def write(folder: Path, rows: int) -> None:
    """test/io/formats.test.ts knows these formulas."""
    import awkward as ak
    import h5py
    import pyarrow as pa
    import pyarrow.parquet as pq
    import uproot
    from astropy.io import fits
    from astropy.table import MaskedColumn, Table

    i = np.arange(rows)
    plain = {"x": i / 4 - 1, "y": (3 + i / 2).astype("f4"), "n": (i * i - 7).astype("i4"), "u": (60000 + i % 99).astype("u2")}
    kind = np.array(["odd" if k % 2 else "even" for k in i])
    lists = [[k + j / 2 for j in range(k % 4)] for k in i]
    gaps = MaskedColumn(i * 10, mask=i % 3 == 1)
    table = Table({**plain, "kind": kind, "gaps": gaps})
    for name, options in {
        "binary.fits": {},
        "spaces.ecsv": {},
        "commas.ecsv": {"delimiter": ","},
        "ipac.tbl": {"format": "ipac"},
        "aas.mrt": {"format": "mrt"},
        "records.h5": {"path": "stars", "serialize_meta": True, "compression": True},
        **{f"{form}.vot": {"format": "votable", "tabledata_format": form} for form in ("tabledata", "binary", "binary2")},
    }.items():
        (Table(table, dtype=["f8", "f8", "i8", "i8", "U4", "f8"]) if name.endswith((".mrt", ".vot")) else table).write(folder / name, overwrite=True, **options)

    columns = [
        fits.Column("x", "E", array=plain["x"]),
        fits.Column("even", "L", array=i % 2 == 0),
        fits.Column("pair", "2D", array=np.stack([i, -i], 1)),
        fits.Column("list", "PD()", array=np.array([np.array(row, "f8") for row in lists], object)),
    ]
    text = [fits.Column("x", "F10.2", array=plain["x"]), fits.Column("y", "E15.7", array=plain["y"]), fits.Column("kind", "A4", array=kind)]
    units = [fits.PrimaryHDU(np.zeros((2, 2))), fits.BinTableHDU.from_columns(columns, name="LISTS"), fits.TableHDU.from_columns(text, name="TEXT")]
    fits.HDUList(units).writeto(folder / "two.fits", overwrite=True, checksum=True)

    arrow = pa.table({**plain, "kind": kind, "gaps": pa.array(i * 10, mask=gaps.mask), "list": lists, "point": [{"a": k, "b": -k} for k in i]})
    for codec in ("snappy", "zstd", "gzip", "brotli", "lz4"):
        pq.write_table(arrow, folder / f"{codec}.parquet", compression=codec, row_group_size=rows // 2 + 1, write_page_checksum=codec == "zstd", store_schema=False)

    with h5py.File(folder / "group.h5", "w", libver="latest") as file:
        group = file.create_group("run/events")
        for name, values in plain.items():
            group.create_dataset(name, data=values, compression="gzip", shuffle=True)
        group["kind"] = kind.astype(object)
        group["pair"] = np.stack([i, -i], 1)

    arrays = {**plain, "list": ak.Array(lists)}
    halves = [{name: values[part] for name, values in arrays.items()} for part in (slice(rows // 2), slice(rows // 2, None))]
    with uproot.recreate(folder / "tree.root") as file:
        file.mktree("events", {name: ak.type(ak.Array(values)).content for name, values in arrays.items()})
        for half in halves:
            file["events"].extend(half)
    with uproot.recreate(folder / "rntuple.root") as file:
        file.mkrntuple("events", halves[0]).extend(halves[1])
    with uproot.recreate(folder / "histograms.root") as file:
        file["line"] = np.array([30.0, 52, 141, 60]), np.array([0.0, 1, 2, 4, 5])
        file["plane"] = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([0.0, 1, 2]), np.array([0.0, 10, 20, 30])


def plainly(cell):
    if isinstance(cell, bytes):
        return cell.decode()
    if cell is np.ma.masked or isinstance(cell, float) and not math.isfinite(cell):
        return None
    if isinstance(cell, (np.ndarray, np.generic)):
        return plainly(cell.tolist())
    return [plainly(item) for item in cell] if isinstance(cell, (list, tuple)) else cell


def flattened(name: str, cells: list) -> dict:
    """A column of records, or of lists of them, as a column for each member."""
    first = next((item for cell in cells for item in (cell if isinstance(cell, list) else [cell])), None)
    if not isinstance(first, dict):
        return {name: plainly(cells)}
    member = lambda cell, key: [item[key] for item in cell] if isinstance(cell, list) else cell and cell[key]
    return {k: v for key in first for k, v in flattened(f"{name}.{key}", [member(cell, key) for cell in cells]).items()}


def read_root(path: str) -> dict:
    import uproot

    tables = {}
    for key, item in uproot.open(path).items(cycle=False):
        kind = getattr(item, "classname", "")
        if kind.startswith(("TH1", "TH2")):
            tables[key] = {"count": item.values().ravel().tolist(), "variance": item.variances().ravel().tolist()}
        elif kind in ("TTree", "TNtuple", "ROOT::RNTuple"):
            is_tree = kind != "ROOT::RNTuple"
            tables[key] = {}
            for name in item.keys(recursive=is_tree):
                if is_tree and item[name].branches:
                    continue
                try:
                    tables[key].update(flattened(name, item[name].array().tolist()))
                except Exception:
                    pass  # uproot cannot read it either.
    return tables


def read(path: str) -> dict:
    from astropy.table import Table

    suffix = Path(path).suffix
    if suffix == ".root":
        return read_root(path)
    if suffix == ".parquet":
        import pyarrow.parquet as pq

        return {"": {k: v for name, cells in pq.read_table(path).to_pydict().items() for k, v in flattened(name, cells).items()}}
    if path.endswith("group.h5"):
        import h5py

        return {"": {name: plainly(values[:]) for name, values in h5py.File(path)["run/events"].items()}}
    options = {".tbl": {"format": "ipac"}, ".mrt": {"format": "mrt"}, ".vot": {"format": "votable"}}.get(suffix, {})
    names = ["LISTS", "TEXT"] if path.endswith("two.fits") else [""]
    tables = {name: Table.read(path, **options, **({"hdu": name} if name else {})) for name in names}
    return {name: {c: [plainly(cell) for cell in table[c]] for c in table.colnames} for name, table in tables.items()}


if sys.argv[1] == "write":
    write(Path(sys.argv[2]), int(sys.argv[3]))
    print("{}")
else:
    print(json.dumps({path: read(path) for path in sys.argv[2:]}, default=lambda _: "?"))
