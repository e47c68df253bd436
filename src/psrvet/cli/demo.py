"""`psrvet demo`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from psrvet.candidate import PASS_SCORE
from psrvet.cli.options import Overwrite, Seed, output_option
from psrvet.cli.printing import say
from psrvet.cli.simulate import (
    SEARCH,
    Format,
    Labelled,
    named_folds,
    survey_folds,
    write_folds,
    write_search,
)
from psrvet.errors import UsageError

app = typer.Typer()

_ROWS_SHOWN = 10
_SURVEY_FOLDS, _BUDGET = 400, 40
_OUR_NAME = re.compile(r"(beam\d\d_)?sim_\d{3}\.(pfd|npz)|(labels|field\d+-[\w-]+)\.csv")


@app.command("demo")
def demo(
    folder: Annotated[Path, output_option("FOLDER", "Where its files go.")] = Path("psrvet-demo"),
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Score a simulated beam, and take a simulated survey from its search to confirmed pulsars."""
    from psrvet.simulate.beam import simulate_beam

    folds = simulate_beam(seed)
    beam = list(named_folds(folds, len(folds), Format.PFD))
    foreign = _holds_others(folder, "simulated-beam", "ranked.csv", "report.html")
    foreign |= _holds_others(folder, "simulated-survey", "survey.csv", "signals.csv")
    foreign |= _holds_others(folder, "simulated-later", "confirmed.csv")
    if foreign and not overwrite:
        raise UsageError(
            f"{folder}: holds files that are not the demo's; use another -o, or --overwrite"
        )
    _show_beam(folder, beam, overwrite)
    _show_survey(folder, seed, overwrite)
    say(f"wrote the tables in {folder}; open {folder / 'report.html'} in a browser")


def _holds_others(folder: Path, folds: str, *results: str) -> bool:
    if not (folder / folds).is_dir():
        return any((folder / name).exists() for name in results)
    files = (path for path in (folder / folds).rglob("[!.]*") if not path.is_dir())
    return not all(_OUR_NAME.fullmatch(path.name) for path in files)


def _show_beam(folder: Path, folds: list[Labelled], overwrite: bool) -> None:
    from psrvet.review.report import write_report
    from psrvet.survey.ranking import rank

    beam, ranked = folder / "simulated-beam", folder / "ranked.csv"
    write_folds(folds, len(folds), beam, Format.PFD)
    table = rank([beam], ranked, overwrite=overwrite)
    write_report(ranked, folder / "report.html", top=_ROWS_SHOWN, overwrite=overwrite)
    truth = {labels["path"]: labels["kind"] for _, labels in folds}
    print(f"The best {_ROWS_SHOWN} of {len(folds)} simulated folds:\n")
    print(f"{'file':<13}{'score':>8}{'period (ms)':>13}{'DM':>8}{'S/N':>7}{'group':>7}  truth")
    for row, path in enumerate(table.path[:_ROWS_SHOWN]):
        name = Path(path).name
        print(
            f"{name:<13}{table.score[row]:8.4f}{table.period[row] * 1000:13.3f}"
            f"{table.dm[row]:8.1f}{table.snr[row]:7.1f}{table.group[row]:7.0f}  {truth[name]}"
        )


def _written(folder: Path, seed: int, later: bool = False) -> dict[str, str]:
    """The kind of each fold, by its path. Another seed's folds may still be in the folder."""
    folds = list(survey_folds(_SURVEY_FOLDS, seed, Format.NPZ, later))
    write_folds(folds, len(folds), folder, Format.NPZ)
    return {os.fspath(folder / labels["path"]): labels["kind"] for _, labels in folds}


def _show_survey(folder: Path, seed: int, overwrite: bool) -> None:
    from psrvet import confirm, followup, pick, rank, sift

    survey, ranked = folder / "simulated-survey", folder / "survey.csv"
    searches = write_search(_SURVEY_FOLDS, seed, survey / SEARCH)
    picked = pick(searches, folder / "picked", total=_BUDGET, overwrite=overwrite, note=say)
    print(f"\nOf a simulated survey's search, {len(picked)} folds are picked. The first is:")
    print(f"{picked.name[0]} at DM {picked.dm[0]:.1f} in {picked.beam[0]}: {picked.why[0]}")

    truth = _written(survey, seed)
    passing = (rank(truth, ranked, overwrite=overwrite).score >= PASS_SCORE).sum()
    tables = [ranked, folder / "picked"]
    signals = sift(tables, folder / "signals.csv", overwrite=overwrite)
    print(f"\nOf the survey's {len(truth)} folds, {passing} pass. Sifted, they are:\n")
    print(f"{'signal':>6}{'period (ms)':>13}{'DM':>8}{'folds':>7}  {'truth':<13}why")
    is_shown = (signals.signal <= _ROWS_SHOWN) | (signals.rfi & (signals.rfi.cumsum() <= 3))
    for row in is_shown.nonzero()[0]:
        print(
            f"{row + 1:6}{signals.period[row] * 1000:13.3f}{signals.dm[row]:8.1f}"
            f"{signals.folds[row]:7}  {truth[signals.path[row]]:<13}{signals.why[row]}"
        )

    followup(tables, folder / "followup", overwrite=overwrite, note=say)
    truth = _written(folder / "simulated-later", seed, later=True)
    checks = confirm(folder / "followup", truth, folder / "confirmed.csv", overwrite=overwrite)
    print("\nThe best signals are followed up. A later observation finds:\n")
    print(f"{'name':<24}{'S/N':>7}  {'truth':<13}verdict")
    for name, snr, path, verdict in zip(
        checks.name, checks.snr, checks.path, checks.verdict, strict=True
    ):
        if name:
            print(f"{name:<24}{snr:7.1f}  {truth[path]:<13}{verdict}")
