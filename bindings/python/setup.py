"""Builds the wheel from a checkout: make writes the typed functions, and the built JavaScript is copied in."""

import json
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

CHECKOUT = Path(__file__).resolve().parents[2]


class BuildWithJavaScript(build_py):
    def run(self) -> None:
        subprocess.run(["make", "--no-print-directory", "all"], cwd=CHECKOUT, check=True)
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib).resolve() / "isobit" / "js"
            subprocess.run(["node", "tools/python-runtime.js", target], cwd=CHECKOUT, check=True)


setup(
    version=json.loads((CHECKOUT / "package.json").read_text())["version"],
    cmdclass={"build_py": BuildWithJavaScript},
    # What a build leaves behind goes where `make clean` finds it.
    options={"build": {"build_base": str(CHECKOUT / "build" / "python")}},
)
