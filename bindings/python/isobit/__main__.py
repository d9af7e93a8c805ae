"""The command line, for those who installed the wheel."""

import os
import subprocess
import sys

from ._node import command_line
from .errors import IsobitError


def main() -> None:
    try:
        words = [*command_line(), *sys.argv[1:]]
    except IsobitError as error:
        sys.exit(f"isobit: {error}")
    # Windows cannot replace a process, and would lose the exit status.
    if os.name == "nt":
        sys.exit(subprocess.call(words))
    os.execv(words[0], words)


if __name__ == "__main__":
    main()
