"""The manual's examples, run as they are written, and its links."""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest
from review_kit import open_labelling

from psrvet.labels.events import Label
from psrvet.training import adapt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = [shlex.split(line, comments=True) for line in "".join(blocks).splitlines()]
    return [words[1:] for words in lines if words[0] == "psrvet"]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/training.md",
        "docs/guo.md",
        "docs/report.md",
        "docs/review.md",
        "docs/followup.md",
        "docs/sifting.md",
    ],
)
def test_examples_run_in_order_and_write_what_they_name(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The checks of a full update take a minute, and have tests of their own.
    monkeypatch.setattr(
        adapt, "Effort", partial(adapt.Effort, 500, 1500, 500, epochs=1, learning_rate=1e-4)
    )
    cli("simulate", "my-beam", "-n", 5)
    if page in ("docs/report.md", "docs/review.md"):
        cli("demo")
    if page == "docs/review.md":
        open_labelling(tmp_path / "psrvet-demo/ranked.csv").label([0], Label.STRONG)
    # Without --export, `review` serves until it is stopped.
    commands = [words for words in commands_of(page) if words[0] != "review" or "--export" in words]
    assert len(commands) >= 2
    for words in commands:
        done = cli(*words)
        assert done.status == 0, (words, done.err)
        assert "-o" not in words or Path(words[words.index("-o") + 1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
