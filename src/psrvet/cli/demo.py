"""`psrvet demo`."""

import re
from pathlib import Path
from typing import Annotated

from psrvet.candidate import PASS_SCORE
from psrvet.cli.options import Overwrite, Seed, output_option
from psrvet.cli.printing import say
from psrvet.errors import UsageError

_ROWS_SHOWN = 10
_SURVEY_FOLDS, _BUDGET = 400, 40
_OUR_NAME = re.compile(r"(beam\d\d_)?sim_\d{3}\.(pfd|npz)|(labels|field\d+-[\w-]+)\.csv")


def demo(
    folder: Annotated[Path, output_option("FOLDER", "Where its files go.")] = Path("psrvet-demo"),
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Score a simulated beam, and take a simulated survey from its search to confirmed pulsars."""
    foreign = _holds_others(folder, "simulated-beam", "ranked.csv", "report.html")
    foreign |= _holds_others(folder, "simulated-survey", "survey.csv", "signals.csv")
    foreign |= _holds_others(folder, "simulated-later", "confirmed.csv")
    if foreign and not overwrite:
        raise UsageError(
            f"{folder}: holds files that are not the demo's; use another -o, or --overwrite"
        )
    _show_beam(folder, seed, overwrite)
    _show_survey(folder, seed, overwrite)
    say(f"wrote the tables in {folder}; open {folder / 'report.html'} in a browser")


def _holds_others(folder: Path, folds: str, *results: str) -> bool:
    if not (folder / folds).is_dir():
        return any((folder / name).exists() for name in results)
    files = (path for path in (folder / folds).rglob("[!.]*") if not path.is_dir())
    return not all(_OUR_NAME.fullmatch(path.name) for path in files)


def _show_beam(folder: Path, seed: int, overwrite: bool) -> None:
    from psrvet.review.report import write_report
    from psrvet.simulate.files import write_folds
    from psrvet.simulate.population import simulate_beam
    from psrvet.survey.ranking import rank

    beam, ranked = folder / "simulated-beam", folder / "ranked.csv"
    folds = simulate_beam(seed)
    truth = write_folds(beam, folds, len(folds), "pfd")
    table = rank([beam], ranked, overwrite=overwrite)
    write_report(ranked, folder / "report.html", top=_ROWS_SHOWN, overwrite=overwrite)
    print(f"The best {_ROWS_SHOWN} of {len(folds)} simulated folds:\n")
    print(f"{'file':<13}{'score':>8}{'period (ms)':>13}{'DM':>8}{'S/N':>7}{'group':>7}  truth")
    for row, path in enumerate(table.path[:_ROWS_SHOWN]):
        name = Path(path).name
        print(
            f"{name:<13}{table.score[row]:8.4f}{table.period[row] * 1000:13.3f}"
            f"{table.dm[row]:8.1f}{table.snr[row]:7.1f}{table.group[row]:7.0f}  {truth[path]}"
        )


def _show_survey(folder: Path, seed: int, overwrite: bool) -> None:
    from psrvet import confirm, followup, pick, rank, sift
    from psrvet.simulate.files import write_search, write_survey

    survey, ranked = folder / "simulated-survey", folder / "survey.csv"
    searches = write_search(survey, _SURVEY_FOLDS, seed)
    picked = pick(searches, folder / "picked", total=_BUDGET, overwrite=overwrite, note=say)
    print(f"\nOf a simulated survey's search, {len(picked)} folds are picked. The first is:")
    print(f"{picked.name[0]} at DM {picked.dm[0]:.1f} in {picked.beam[0]}: {picked.why[0]}")

    # Another seed's folds may still be in the folder, so only those just written are scored.
    truth = write_survey(survey, _SURVEY_FOLDS, seed, "npz")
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
    truth = write_survey(folder / "simulated-later", _SURVEY_FOLDS, seed, "npz", later=True)
    checks = confirm(folder / "followup", truth, folder / "confirmed.csv", overwrite=overwrite)
    print("\nThe best signals are followed up. A later observation finds:\n")
    print(f"{'name':<24}{'S/N':>7}  {'truth':<13}verdict")
    for name, snr, path, verdict in zip(
        checks.name, checks.snr, checks.path, checks.verdict, strict=True
    ):
        if name:
            print(f"{name:<24}{snr:7.1f}  {truth[path]:<13}{verdict}")
