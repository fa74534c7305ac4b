"""What the repository shows to readers: the manual and the reference run."""

import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from svmbench.cli import app
from svmbench.experiment.records import Results

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/solvers.md", "docs/estimators.md"])
def test_the_examples_run_and_print(page, capsys):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    assert examples
    for example in examples:
        exec(example, {})
        assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_run_verifies_and_is_the_one_in_its_report():
    folder = ROOT / "results/reference"
    result = CliRunner().invoke(app, ["verify", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert Results.open(folder).manifest.experiment_id in (ROOT / "reports/reference/summary.md").read_text("utf-8")
