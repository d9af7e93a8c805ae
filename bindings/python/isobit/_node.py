"""Finds Node.js, and the JavaScript that it is to run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from .errors import BackendError

OLDEST_NODE = (20, 18, 1)
HOW_TO_GET_NODE = (
    'Install it with "conda install -c conda-forge nodejs", with your system\'s package manager, or from '
    "https://nodejs.org."
)
LAUNCHER = Path("dist", "cli", "isobit.cjs")


def _launcher() -> Path:
    if named := os.environ.get("ISOBIT"):
        if not Path(named).is_file():
            raise BackendError(f"$ISOBIT names {named}, which is not a file. It should be isobit's {LAUNCHER}.")
        return Path(named).absolute()
    package = Path(__file__).resolve().parent
    # A wheel has its own copy. Without one, this package is in bindings/python of a checkout.
    for root in (package / "js", package.parent.parent.parent):
        if (root / LAUNCHER).is_file():
            return root / LAUNCHER
    raise BackendError(f"This copy of isobit has no JavaScript. Install its wheel, or set $ISOBIT to its {LAUNCHER}.")


def _node() -> str:
    # A Jupyter kernel often runs without its conda environment on PATH.
    folders = [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    too_old = ""
    for node in filter(None, (shutil.which("node", path=folder) for folder in folders)):
        version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout.strip()
        if tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_NODE:
            return node
        too_old = f"{node} is {version or 'broken'}"
    oldest = ".".join(map(str, OLDEST_NODE))
    raise BackendError(f"isobit needs Node.js {oldest} or later, and {too_old or 'none is on PATH'}. {HOW_TO_GET_NODE}")


def command_line() -> list[str]:
    """The words that start isobit's command line."""
    return [_node(), str(_launcher())]
