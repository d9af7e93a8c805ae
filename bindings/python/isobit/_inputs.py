"""From Python's values to a job's options. Arrays and tables become .npy files, which travel with the request."""

import io
import json
import os
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._run import HeldPath, Run
from .errors import InputError

#: The folder of the files that are sent. No such folder is on the disk.
MEMORY = "(memory)"


@runtime_checkable
class Describable(Protocol):
    """An object that can say what it is in plain values, as an instrument can."""

    def describe(self) -> Mapping[str, Any]: ...


#: A path, a file of an earlier run, or a file's content: an array, a table, astropy's HDUs, or what JSON can hold.
File: TypeAlias = str | os.PathLike[str] | HeldPath | Run[Any] | ArrayLike | Mapping[str, Any]
#: NAME=VALUE as text, or by name, as in `{"mean": (0, -5, 5)}`.
Assignments: TypeAlias = str | Sequence[str] | Mapping[str, Any]


class Option(NamedTuple):
    """What a keyword stands for."""

    #: As the schema has it.
    name: str
    #: `table` and `structure` are paths that may also be given as columns, or as nested values. `formula` is one of the
    #: data's columns. `negated` is a flag such as --no-scaling.
    kind: Literal["value", "path", "table", "structure", "formula", "negated"]


def _plain(value: Any) -> Any:
    """What msgpack and JSON can hold. Formulas read "inf", as in a limit that is open."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return _plain(array.astype(float).tolist() if array.dtype.kind == "f" else array.tolist())
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [_plain(item) for item in value]
    raise InputError(f"a value of type {type(value).__name__} cannot be given here")


def _is_numeric(cell: object) -> bool:
    return cell is None or (isinstance(cell, Number | np.bool_) and not isinstance(cell, complex))


def _array_of(column: Any) -> NDArray[Any]:
    """An array that .npy can hold. What is masked or missing becomes NaN, or in a column of text an empty cell."""
    # pandas says what is missing by `isna`, and NumPy and astropy by `mask`.
    missing = np.asarray(column.isna() if hasattr(column, "isna") else getattr(column, "mask", False))
    try:
        array = np.asarray(column)
    except ValueError:
        # Rows of unequal lengths are an error only if their column is used.
        return np.array([str(row) for row in column])
    if array.dtype.kind in "OT":
        cells = np.where(missing, np.array(None), array.astype(object))
        if all(map(_is_numeric, cells.flat)):
            return cells.astype(np.float64)
        return np.array(["" if cell is None else str(cell) for cell in cells.flat]).reshape(cells.shape)
    if array.dtype.kind not in "biufUS" or not missing.any():
        return array
    if array.dtype.kind in "US":
        return np.where(missing, array.dtype.type(), array)
    return np.where(missing, np.nan, array)


def _columns_of(table: Any) -> dict[str, Any] | None:
    """The columns of a dictionary, of records, or of a table of pandas, astropy, Polars or Arrow."""
    if isinstance(table, Mapping):
        return {str(name): column for name, column in table.items()}
    for attribute in ("colnames", "column_names"):
        if hasattr(table, attribute):
            return {name: table[name] for name in getattr(table, attribute)}
    if names := getattr(getattr(table, "dtype", None), "names", None):
        return {name: table[name] for name in names}
    if hasattr(table, "to_frame") and table.name is not None:
        table = table.to_frame()
    if not hasattr(table, "columns"):
        return None
    if len(set(map(str, table.columns))) < len(table.columns):
        raise InputError("two columns of the table have the same name")
    index = getattr(table, "index", None)
    named_index = {name: index.get_level_values(name) for name in index.names if name} if index is not None else {}
    return {str(name): column for name, column in {**named_index, **{n: table[n] for n in table.columns}}.items()}


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and value else value


def _is_document(value: Any) -> bool:
    """Whether it is nested as JSON is, like a HistFactory workspace or a patch, and so is neither table nor tables."""
    if isinstance(value, Mapping):
        return any(isinstance(_first(item), Mapping) for item in value.values())
    return isinstance(first := _first(value), Mapping) and any(isinstance(item, str) for item in first.values())


def _is_array(value: Any) -> bool:
    return (
        not isinstance(value, str)
        and np.iterable(value)
        and (hasattr(value, "__array__") or _is_numeric(_first(value)))
    )


def _records_of(columns: Mapping[str, Any]) -> NDArray[Any]:
    """A table as one array, for where it must be one file."""
    arrays = {name: _array_of(column) for name, column in columns.items()}
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        raise InputError("a table needs columns of one length")
    fields = [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
    return np.asarray(np.rec.fromarrays(list(arrays.values()), dtype=np.dtype(fields)))


def _is_one_file(value: Any) -> bool:
    """A list is of several files, unless it holds one array's numbers, or is astropy's list of HDUs."""
    if not isinstance(value, list | tuple) or hasattr(value, "writeto"):
        return True
    return bool(value) and isinstance(_first(_first(value)), Number)


class Inputs:
    """A job's options, and the files that go with them."""

    def __init__(self, keywords: Mapping[str, Any], known: Mapping[str, Option]) -> None:
        self.options: dict[str, Any] = {}
        self.files: dict[str, bytes] = {}
        self._folders: dict[int, str] = {}
        self._columns: dict[str, str] | None = None
        given = [(keyword, value) for keyword, value in keywords.items() if keyword in known and value is not None]
        # An array for a formula joins the data's columns, so those come first.
        for keyword, value in sorted(given, key=lambda item: known[item[0]].kind != "table"):
            try:
                self._add(keyword, known[keyword], value)
            except InputError as error:
                raise InputError(f"{keyword}: {error}") from None

    def _add(self, keyword: str, option: Option, value: Any) -> None:
        if option.kind == "negated":
            if value:
                self.options[option.name] = False
        elif option.kind == "formula" and _is_array(value):
            self.options[option.name] = self._extra_column(f"{keyword}_values", value)
        elif option.kind == "structure" and isinstance(value, Mapping | Describable):
            self.options[option.name] = _plain(value if isinstance(value, Mapping) else value.describe())
        elif option.kind not in ("path", "table", "structure"):
            self.options[option.name] = _plain(value)
        elif option.name == "inputs" and (columns := _columns_of(value)):
            # `verify` tells the columns of a table by their digests.
            self.options[option.name] = [self._send_array(f"data/{i}", each) for i, each in enumerate(columns.values())]
        elif _is_one_file(value) or _is_document(value):
            self.options[option.name] = self._path_of(keyword, option, value)
        else:
            one = Option(option.name, "path")
            self.options[option.name] = [self._path_of(f"{keyword}-{i}", one, each) for i, each in enumerate(value)]

    def _path_of(self, stem: str, option: Option, value: Any) -> str | dict[str, str]:
        if option.name == "out" and not isinstance(value, str | os.PathLike):
            raise InputError("it needs the path of a folder")
        if isinstance(value, Run):
            # --start reads a run's result.json, and other options its folder.
            value = value / ("result.json" if option.name == "start" else "")
        if isinstance(value, str | os.PathLike):
            # A shell would have expanded the home folder. pathlib would also change an empty path.
            return os.path.expanduser(os.fsdecode(value))  # noqa: PTH111
        if isinstance(value, HeldPath):
            return self._send_run(value)
        if hasattr(value, "writeto"):
            value.writeto(content := io.BytesIO())
            return self._send(f"{stem}.fits", content.getvalue())
        if _is_document(value):
            return self._send(f"{stem}.json", json.dumps(_plain(value)).encode())
        if (columns := _columns_of(value)) is None:
            return self._send_array(stem, value)
        if option.kind != "table":
            return self._send_array(stem, _records_of(columns))
        self._columns = {
            name: os.fspath(column)
            if isinstance(column, str | os.PathLike)
            else self._send_array(f"{stem}/{i}", column)
            for i, (name, column) in enumerate(columns.items())
        }
        return self._columns

    def _extra_column(self, name: str, values: Any) -> str:
        if self._columns is None or name in self._columns or not isinstance(self.options.get("data"), dict):
            raise InputError("an array needs data that are given as columns. Name a column of the file instead")
        self._columns[name] = self._send_array(name, values)
        return name

    def _send_array(self, stem: str, values: Any) -> str:
        array = _array_of(values)
        if array.ndim == 0:
            raise InputError(f"it needs a path or an array, not a value of type {type(values).__name__}")
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        return self._send(f"{stem}.npy", content.getvalue())

    def _send_run(self, path: HeldPath) -> str:
        """All of a run's files go, as one may name another."""
        folder = self._folders.setdefault(id(path.files), f"run-{len(self._folders) + 1}")
        for name, content in path.files.items():
            self._send(f"{folder}/{name}", content)
        return f"{MEMORY}/{folder}/{path.name}".rstrip("/")

    def _send(self, name: str, content: bytes) -> str:
        self.files[f"{MEMORY}/{name}"] = content
        return f"{MEMORY}/{name}"
