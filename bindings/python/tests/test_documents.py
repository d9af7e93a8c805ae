"""The notebooks, and the examples in the docs."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

PACKAGE = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("field", ["diffraction", "structure", "fitting", "cubes", "neutrons"])
def test_a_notebook_runs_and_shows_a_report(field, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    notebook = nbformat.read(PACKAGE / "notebooks" / f"{field}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(output.get("data", {}).get("text/html", "").startswith("<iframe") for output in outputs)


def test_the_manuals_examples_print_what_their_comments_say(checkout, capsys):
    code = "".join(re.findall(r"^```python\n(.*?)^```", (checkout / "docs/python.md").read_text(), re.M | re.S))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^ *print\(.*\)  # (.*)", code, re.M)
