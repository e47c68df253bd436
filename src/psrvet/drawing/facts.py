"""The numbers that stand beside a plot, as text."""

import math
from collections.abc import Mapping
from typing import Any

from psrvet.candidate import BARYCENTRIC, Candidate
from psrvet.files.locations import base_name
from psrvet.physics.sky import has_position, sexagesimal
from psrvet.tables.ranked import SCORE_DECIMALS

Facts = list[tuple[str, str]]
"""Names and values; what is not known is left out."""

_OF_FOLD = ("period", "pdot", "period_bary", "frame", "dm", "ra", "dec", "mjd", "tobs", "source")
_OF_REFINEMENT = ("period_err", "pdot_err", "dm_err", "file_period", "file_dm")


def facts_of(candidate: Candidate) -> Facts:
    cells = {name: getattr(candidate, name) for name in (*_OF_FOLD, "telescope", "beam")}
    cells |= {name: getattr(candidate.refinement, name, None) for name in (*_OF_REFINEMENT, "cut")}
    if candidate.freqs is not None:
        cells |= {"low_mhz": candidate.freqs[0], "high_mhz": candidate.freqs[-1]}
    return facts_in(cells | {"file_snr": candidate.snr})


def facts_in(cells: Mapping[str, Any]) -> Facts:
    """Of a table's row, for a fold whose file cannot be read."""
    known = {name: cell for name, cell in cells.items() if cell == cell and cell not in (None, "")}
    facts = _spin_facts(known) if known.get("period", 0) > 0 else {}
    if "dm" in known:
        number = _with_error(known["dm"], known.get("dm_err")) or f"{known['dm']:.2f}"
        facts["DM"] = f"{number} pc/cm³"
        if abs(known.get("file_dm", known["dm"]) - known["dm"]) >= 0.005:
            facts["DM in file"] = f"{known['file_dm']:.2f} pc/cm³"
    if has_position(known.get("ra", math.nan), known.get("dec", math.nan)):
        facts["RA"], facts["Dec"] = position_text(known["ra"], known["dec"])
    for name, form, needs in (
        ("MJD", "{mjd:.5f}", {"mjd"}),
        ("Length", "{tobs:.5g} s", {"tobs"}),
        ("Band", "{low_mhz:.0f} to {high_mhz:.0f} MHz", {"low_mhz", "high_mhz"}),
        ("S/N in file", "{file_snr:.1f}", {"file_snr"}),
        ("Source", "{source}", {"source"}),
        ("Telescope", "{telescope}", {"telescope"}),
        ("Beam", "{beam}", {"beam"}),
    ):
        if needs <= known.keys():
            facts[name] = printable(form.format_map(known))
    if known.get("cut", 0) >= 0.005:
        facts["Cut as RFI"] = f"{known['cut']:.0%} of the data"
    return list(facts.items())


def _spin_facts(known: Mapping[str, Any]) -> dict[str, str]:
    period, frame = known["period"], known.get("frame")
    facts = {
        "Period": period_text(period, error=known.get("period_err")),
        "Frame": printable(frame or "not stated"),
    }
    if frame != BARYCENTRIC and "period_bary" in known:
        facts["Barycentric"] = period_text(known["period_bary"], error=known.get("period_err"))
    if period_text(file_period := known.get("file_period", period)) != period_text(period):
        facts["Period in file"] = period_text(file_period)
    facts["Frequency"] = f"{1 / period:.7g} Hz"
    if abs(pdot := known.get("pdot", 0)) > 2 * known.get("pdot_err", 0):
        facts["P-dot"] = f"{pdot:.3g} s/s"
    return facts


def score_text(score: float) -> str:
    """Rounded down, so that nothing under the threshold reads 0.500, and nothing reads 1."""
    return "?" if math.isnan(score) else f"{min(score * 1e6 // 1e3, 999) / 1e3:.3f}"


def log_odds_text(score: float) -> str:
    """ln(score / (1 - score)), which orders the many passes whose score reads 0.999."""
    if math.isnan(score):
        return "?"
    least = 10.0**-SCORE_DECIMALS
    score = min(max(score, least), 1 - least)
    return f"{math.log(score / (1 - score)):+.3f}"


def period_text(seconds: float, digits: int = 9, error: float | None = None) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms")
    number = _with_error(scale * seconds, error and scale * error)
    return f"{number or format(scale * seconds, f'.{digits}g')} {unit}"


def position_text(ra: float, dec: float) -> tuple[str, str]:
    sign = "+" if dec >= 0 else ""
    return sexagesimal(ra, hours=True, decimals=2), sign + sexagesimal(dec, decimals=1)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (int(number) != 1)}"


def _with_error(value: float, error: float | None) -> str:
    """As in 529.9412(13), with the error in the last two digits; empty without a usable error."""
    if not (error and 1e-13 * abs(value) < error < 1e4 and error > 1e-13):
        return ""
    decimals = max(0, 1 - math.floor(math.log10(float(f"{error:.2g}"))))
    return f"{value:z.{decimals}f}({error * 10**decimals:.0f})"


def file_name(location: str) -> str:
    """The last part of a path or of a tar member's name."""
    return printable(base_name(location))


def printable(text: str) -> str:
    """Without control characters, or bytes of a file name that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)
