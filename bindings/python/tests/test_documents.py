"""The notebooks, and the examples in the docs."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

PACKAGE = Path(__file__).resolve().parents[1]


def test_each_fields_notebook_runs_and_shows_a_report(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    fields = ["diffraction", "structure", "fitting", "cubes", "neutrons"]
    notebooks = {field: nbformat.read(PACKAGE / "notebooks" / f"{field}.ipynb", as_version=4) for field in fields}
    # One kernel runs them all, which saves its starts, and forgets its names between them.
    joined = nbformat.v4.new_notebook()
    for notebook in notebooks.values():
        joined.cells += [nbformat.v4.new_code_cell("%reset -f"), *notebook.cells]
    NotebookClient(joined, timeout=300).execute()
    for field, notebook in notebooks.items():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert any(output.get("data", {}).get("text/html", "").startswith("<iframe") for output in outputs), field


def test_the_manuals_examples_print_what_their_comments_say(checkout, capsys):
    code = "".join(re.findall(r"^```python\n(.*?)^```", (checkout / "docs/python.md").read_text(), re.M | re.S))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^ *print\(.*\)  # (.*)", code, re.M)
