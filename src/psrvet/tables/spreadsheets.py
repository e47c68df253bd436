"""What a spreadsheet does to a table: it rounds the numbers, and takes ratios for dates."""

import re
from decimal import Decimal
from fractions import Fraction

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.tables.engine import Engine

_ROWS_TO_INSPECT = 2000
# psrvet writes periods with 12 digits and epochs with 9 decimals. Spreadsheets keep 10 and 5.
_IS_SHORT = "period = round(period, 9 - floor(log10(greatest(period, 1e-99)))::INTEGER)"
_SHORT_EPOCH = "if(round(pepoch, 6) = pepoch, pepoch, 0)"
_ROUND_DIGITS = 2
"""A table of periods such as 0.5 and 0.25 was made up, and not rounded."""
_NOTICEABLE_TURNS = 0.03
"""About the drift that a fold's own errors leave."""
_USUAL_TOBS = 600
_LARGEST_TERM = 32
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_RATIO = r"[1-9][0-9]{0,2}(/[1-9][0-9]{0,2})?"


def widen_errors(engine: Engine) -> list[int]:
    """Make each error at least half its number's last digit. Returns the tables that are rounded.

    Rows are rounded if none of their periods is long. That is asked of each observation whose epoch
    is short, as it may have been pasted among exact ones, and of the rest of each table together.
    """
    parts = f"SELECT source, {_SHORT_EPOCH} AS epoch FROM folds WHERE period > 0"
    short = f"{parts} GROUP BY ALL HAVING bool_and({_IS_SHORT})"
    found = engine.sql.execute(f"SELECT source, list(epoch) FROM ({short}) GROUP BY 1").fetchall()
    for source, epochs in found:
        listed = f"FROM unnest({epochs}::DOUBLE[])"
        _widen(engine, f"source = {source} AND period > 0 AND {_SHORT_EPOCH} IN ({listed})")
    return [source for source, _ in found]


def _widen(engine: Engine, rows: str) -> None:
    """A number alone cannot tell 0.25 from 0.2500, so the finest of its column settles that."""
    query = f"SELECT period, pdot, dm, pepoch FROM folds WHERE {rows} LIMIT {_ROWS_TO_INSPECT}"
    sample = engine.sql.execute(query).fetchnumpy()
    digits, decimals = _finest(sample["period"])
    if digits <= _ROUND_DIGITS:
        return
    period, pdot, dm, pepoch = (_half_digit(name, *_finest(sample[name])) for name in sample)
    # Rounding every column to some decimals leaves a derivative and its error at zero.
    pdot = f"CASE WHEN pdot = 0 AND pdot_err = 0 THEN {10.0**-decimals / 2} ELSE {pdot} END"
    period += f" + coalesce(abs(pdot) * least({pepoch}, 0.001) * {SECONDS_A_DAY}, 0)"
    tobs = f"coalesce(tobs, {_USUAL_TOBS})"

    def widened(error: str, rounding: str, drift_seconds: str) -> str:
        """An error that is not known is the rounding, where that must be the most of it."""
        shows = f"mjd > 0 AND ({rounding}) * {drift_seconds} / period ^ 2 > {_NOTICEABLE_TURNS}"
        return f"{error} = CASE WHEN {error} >= 0 OR {shows} THEN greatest({error}, {rounding}) END"

    changes = (
        widened("period_err", period, tobs),
        widened("pdot_err", pdot, f"{tobs} ^ 2 / 8"),
        widened("dm_err", dm, "0"),
    )
    engine.change(f"UPDATE folds SET {', '.join(changes)} WHERE {rows}")


def restore_ratios(engine: Engine) -> None:
    """Put back each `harmonic` that became a date. One that nothing settles is left empty."""
    is_spoilt = f"NOT regexp_full_match(harmonic, '{_RATIO}')"
    if not engine.sql.execute(f"SELECT 1 FROM folds WHERE {is_spoilt} LIMIT 1").fetchall():
        return
    query = "SELECT rowid, known, period, harmonic FROM folds WHERE harmonic IS NOT NULL"
    rows = [(*row, _sure_ratio(cell.strip())) for *row, cell in engine.sql.sql(query).fetchall()]
    fundamentals = {known: period / ratio for _, known, period, ratio in rows if ratio and period}
    cells = {}
    for row, known, period, ratio in rows:
        if not ratio and period and known in fundamentals:
            ratio = Fraction(period / fundamentals[known]).limit_denominator(_LARGEST_TERM)
        cells[row] = str(ratio) if ratio else None
    restored = "(SELECT unnest(?) AS at_row, unnest(?) AS cell)"
    update = f"UPDATE folds SET harmonic = cell FROM {restored} WHERE rowid = at_row"
    engine.change(update, [list(cells), list(cells.values())])


def _sure_ratio(cell: str) -> Fraction | None:
    """`23-Jan` can only be 1/23, since 23/1 is written 23; but `3-Feb` may be 2/3 or 3/2."""
    if re.fullmatch(rf"{_RATIO}|[1-9][0-9]?\.0", cell):
        return Fraction(cell)
    terms = [number for number, month in enumerate(_MONTHS, 1) if month in cell.lower()]
    terms += [int(digits) for digits in re.findall("[0-9]+", cell) if len(digits) <= 2]
    if len(terms) > 1 and min(terms[:2]) == 1 and max(terms[:2]) > 1:
        return Fraction(1, max(terms[:2]))
    return None


def _finest(values: np.ndarray) -> tuple[int, int]:
    """The most significant digits, and the most decimals, that any value has."""
    numbers = set(np.ma.filled(values, 0).tolist()) - {0}
    written = [Decimal(repr(number)).normalize().as_tuple() for number in numbers]
    digits = max((len(each.digits) for each in written), default=0)
    return digits, max((max(-int(each.exponent), 0) for each in written), default=0)


def _half_digit(name: str, digits: int, decimals: int) -> str:
    """As SQL. A column may have been cut to some decimals, or to some significant digits."""
    if not digits:
        return "NULL::DOUBLE"
    magnitude = f"floor(log10(greatest(abs({name}), 1e-99)))"
    return f"greatest({10.0**-decimals:e}, 10 ^ ({magnitude} + 1 - {digits})) / 2"
