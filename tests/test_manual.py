"""The manual's examples, run as they are written, and its pages against the code."""

import csv
import re
import runpy
import shlex
from functools import partial
from pathlib import Path

import pytest
from review_kit import open_labelling

from psrvet.labels.events import Label
from psrvet.training import adapt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Run a page's commands in order, and check that each writes what it names."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        lines = [shlex.split(line, comments=True) for line in "".join(blocks).splitlines()]
        commands = [words[1:] for words in lines if words[:1] == ["psrvet"]]
        assert len(commands) >= 2
        for words in commands:
            done = cli(*words)
            assert done.status == 0, (words, done.err)
            assert "-o" not in words or Path(words[words.index("-o") + 1]).exists()

    return run


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_tutorial_confirms_pulsars_and_nothing_else(follow):
    follow("docs/tutorial.md")
    kinds = {f"later/{row['path']}": row["kind"] for row in rows_of("later/labels.csv")}
    confirmed = [row for row in rows_of("follow/confirmed.csv") if row["verdict"] == "confirmed"]
    assert len(confirmed) >= 4
    assert {kinds[row["path"]] for row in confirmed} == {"pulsar"}
    assert {row["name"] for row in confirmed} <= {row["name"] for row in rows_of("signals.csv")}
    assert "confirmed on" in Path("follow/shortlist.html").read_text()


def test_the_readme_and_a_running_survey_go_as_written(follow, cli):
    cli("simulate", "survey", "--survey", "-n", 60)
    cli("simulate", "later", "--survey", "--later", "-n", 60)
    follow("README.md")
    follow("docs/how-to/run-a-survey.md")
    assert {row["status"] for row in rows_of("week2.csv")} == {"seen before"}


def test_a_teams_exports_go_as_written(follow, cli, tmp_path):
    cli("demo")
    open_labelling(tmp_path / "psrvet-demo/ranked.csv").label([0], Label.STRONG)
    follow("docs/how-to/work-as-a-team.md")


@pytest.mark.parametrize("page", ["how-to/adapt.md", "methods/model.md", "papers/guo.md"])
def test_the_pages_that_train_go_as_written(page, follow, monkeypatch):
    # The checks of a full update have tests of their own.
    slight = partial(adapt.Effort, real=300, replayed=800, epochs=1, learning_rate=1e-4)
    monkeypatch.setattr(adapt, "Effort", slight)
    follow(f"docs/{page}")


def test_the_reference_is_what_the_code_gives():
    pages = runpy.run_path(str(ROOT / "tools/build_reference.py"))["pages"]()
    for path, text in pages.items():
        assert path.read_text() == text, "run tools/build_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
