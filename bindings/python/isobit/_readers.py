"""isobit's own output files as arrays. These are not general readers of their formats."""

import csv
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

MTZ_RECORD_BYTES = 80
#: Miller indices, batches and other whole numbers.
MTZ_WHOLE_TYPES = "HBYI"


def _column_of(cells: list[str]) -> NDArray[Any]:
    """Whole numbers, else numbers with NaN for an empty cell, else text."""
    for dtype in (np.int64, np.float64):
        try:
            return np.array([cell or "nan" for cell in cells]).astype(dtype)
        except (ValueError, OverflowError):
            continue
    return np.array(cells)


def csv_columns(content: bytes) -> Columns:
    names, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    return {name: _column_of([row[j] if row else "" for row in rows]) for j, name in enumerate(names)}


def mtz_columns(content: bytes) -> Columns:
    # The second word says where the header starts, in words from 1. The rows follow the first record.
    start = 4 * (int.from_bytes(content[4:8], "little") - 1)
    header = content[start:].decode("latin-1")
    records = [header[at : at + MTZ_RECORD_BYTES].split() for at in range(0, len(header), MTZ_RECORD_BYTES)]
    columns = [record[1:3] for record in records[: records.index(["END"])] if record[:1] == ["COLUMN"]]
    rows = np.frombuffer(content[MTZ_RECORD_BYTES:start], "<f4").reshape(-1, len(columns))
    return {
        label: values.astype(np.int32 if kind in MTZ_WHOLE_TYPES and np.isfinite(values).all() else np.float32)
        for (label, kind), values in zip(columns, rows.T, strict=True)
    }


def npy_array(content: bytes) -> NDArray[Any]:
    array: NDArray[Any] = np.load(io.BytesIO(content), allow_pickle=False)
    return array


def npy_columns(content: bytes) -> Columns:
    records = npy_array(content)
    if records.dtype.names is None:
        raise ValueError("this .npy file has no named columns: read it with `array`")
    return {name: records[name] for name in records.dtype.names}


def fits_array(content: bytes) -> NDArray[Any]:
    from astropy.io import fits

    return np.asarray(fits.getdata(io.BytesIO(content)))


TABLE_READERS = {"csv": csv_columns, "mtz": mtz_columns, "npy": npy_columns}
ARRAY_READERS = {"npy": npy_array, "fits": fits_array}
