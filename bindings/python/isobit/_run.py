"""A finished run."""

import hashlib
import html
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from ._readers import ARRAY_READERS, TABLE_READERS, Columns
from .errors import InputError

Result = TypeVar("Result", covariant=True)
Content = TypeVar("Content")


@dataclass(frozen=True)
class HeldPath:
    """A file or a folder of a run that wrote nothing to the disk. Any keyword that takes a path takes this."""

    files: Mapping[str, bytes]
    name: str

    def __truediv__(self, name: str) -> "HeldPath":
        return HeldPath(self.files, f"{self.name}/{name}".strip("/"))

    def __repr__(self) -> str:
        return f"<{self.name} in memory>"


class Files(Mapping[str, bytes]):
    """A run's files by name. Bulky ones that went to its folder are read when they are asked for."""

    def __init__(self, held: Mapping[str, bytes], folder: Path | None, digests: Mapping[str, str]) -> None:
        self._held, self._folder, self._digests = held, folder, digests

    def __getitem__(self, name: str) -> bytes:
        if name in self._held:
            return self._held[name]
        if self._folder is None or name not in self._digests:
            raise KeyError(f"{name}: the run has no such file; it has {', '.join(list(self)[:20]) or 'none'}")
        content = (self._folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self._digests[name]:
            raise InputError(f"{self._folder / name} has changed since the run wrote it")
        return content

    def __contains__(self, name: object) -> bool:
        return name in self._held or name in self._digests

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._held, *self._digests}))

    def __len__(self) -> int:
        return len({*self._held, *self._digests})

    def __repr__(self) -> str:
        return f"<files {list(self)}>"


class Run(Generic[Result]):
    """What a command gave. In Jupyter it shows its report.

    `run / "name"` is one of its files or folders, to give to another command.

    Attributes:
        result: result.json.
        summary: What the command line prints.
        failure: Why the answer cannot be trusted, or None.
        record: run.json, for the commands that write one.
        out: The folder that holds the files, or None if they were not written.
        files: The files' bytes, by name.
    """

    def __init__(
        self,
        command: str,
        result: Result,
        summary: str,
        failure: str | None,
        record: dict[str, Any] | None,
        files: Mapping[str, bytes],
    ) -> None:
        self.command = command
        self.result = result
        self.summary = summary
        self.failure = failure
        self.record = record or {}
        self.out = Path(self.record["out"]).expanduser() if "out" in self.record else None
        digests = {output["name"]: output["sha256"] for output in self.record.get("outputs", [])}
        self.files: Mapping[str, bytes] = Files(files, self.out, digests)

    def __truediv__(self, name: str) -> Path | HeldPath:
        return HeldPath(self.files, name) if self.out is None else self.out / name

    def table(self, name: str) -> Columns:
        """The columns of a CSV, MTZ or .npy table. `pandas.DataFrame` and astropy's `Table` take them."""
        return self._read(name, TABLE_READERS)

    def array(self, name: str) -> NDArray[Any]:
        """The array in a .npy file, or with astropy that in a FITS file."""
        return self._read(name, ARRAY_READERS)

    def chains(self) -> Columns:
        """The draws of `sample`, for each parameter as [chain, draw], as in `arviz.from_dict({"posterior": …})`."""
        draws = self.array("chain.npy")
        names = json.loads(self.files["state.json"])["parameters"]
        return {name: draws[:, :, j].T for j, name in enumerate(names)}

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the files to a folder, which must be new or empty."""
        target = Path(folder).expanduser()
        if target.exists() and any(target.iterdir()):
            raise InputError(f"{target} is not empty: choose another folder")
        for name, content in self.files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)
        return target

    def _read(self, name: str, readers: Mapping[str, Callable[[bytes], Content]]) -> Content:
        content = self.files[name]
        suffix = name.rpartition(".")[2]
        if suffix not in readers:
            raise InputError(f"{name}: only .{', .'.join(readers)} files are read so; `files` has its bytes")
        return readers[suffix](content)

    def __repr__(self) -> str:
        failed = self.failure and self.failure not in self.summary
        return self.summary.rstrip() + (f"\nNo trustworthy answer: {self.failure}" if failed else "")

    def _repr_html_(self) -> str | None:
        if "report.html" not in self.files:
            return None
        # The report's links to its own sections would otherwise lead to the notebook.
        report = self.files["report.html"].decode().replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width:100%;height:40em;border:1px solid #d5dae0;resize:vertical"
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(report)}"></iframe>'
