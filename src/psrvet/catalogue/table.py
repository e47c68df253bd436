"""A user's table of sources, with each row spelled as a record of psrcat.db."""

import re
from pathlib import Path

import numpy as np

from psrvet.catalogue.records import SPIN_KEYS, Record
from psrvet.errors import TableError
from psrvet.formats.delimited import Row, Table, cell, column_name, parse_number, read_table

_PERIOD = "((spin|pulse|rotation|rotational|bary|barycentric)_)?(period|p0|p|pspin|p_spin)"
_FREQUENCY = "(((spin|pulse|rotation|rotational)_)?(frequency|freq)|f0)"
_RA, _DEC = "(ra|r_a|raj|right_ascension)", "(dec|decl|decj|dej|declination)"
_B_NAME = "psrb|bname|b_name"
_J2000, _DEGREES = "(_?j?2000(_0)?)?", "d|_deg|_degs|_degrees"
# Where two columns could give a value, the earlier pattern has it.
_COLUMNS_OF_KEY = {
    "PSRJ": ("psrj|jname|j_name", "name", "(source|pulsar|psr|object)(_name)?", _B_NAME),
    "PSRB": (_B_NAME,),
    "P0": (f"{_PERIOD}_(s|sec|secs|seconds)", _PERIOD),
    "P0_MS": (f"{_PERIOD}_(ms|msec|milliseconds)",),
    "F0": ("f0(_hz)?", f"{_FREQUENCY}_hz", _FREQUENCY),
    "DM": ("(dm|dispersion_measure)(_(pc|cm)[_a-z3³]*)?",),
    "RAJ": (f"{_RA}{_J2000}(_hms|_h_m_s|_hh_mm_ss(_s+)?|{_DEGREES})?{_J2000}",),
    "DECJ": (f"{_DEC}{_J2000}(_dms|_d_m_s|_dd_mm_ss(_s+)?|{_DEGREES})?{_J2000}",),
    "ELONG": ("(elong|lambda)(_deg)?",),
    "ELAT": ("(elat|beta)(_deg)?",),
    "P1": ("(p1|pdot|p_dot)(_s_s)?",),
    "F1": ("f1(_s_2|_hz_s)?",),
    "PEPOCH": ("pepoch(_mjd)?",),
    "PB": ("pb(_d|_days)?",),
    "A1": ("a1(_lt_s|_lt_sec)?",),
    "S1400": ("s1400(_mjy)?",),
    "TOLERANCE": ("tolerance",),
    "TYPE": ("type", "kind"),
}
_TEXT_KEYS = ("PSRJ", "PSRB", "TYPE")
_LIKE_DM_OR_POSITION = re.compile(r"(^|_)(dm|disp|ra|de[cj]|g[lb](_|$)|g?lon|g?lat|coord|pos)|dm$")
_PULSAR_NAME = re.compile(r"(PSR.?)?[JB]?\d{4}[+-]\d", re.IGNORECASE)
_WITH_UNCERTAINTY = re.compile(r"(.*\d)\s*\((\d+)\)([eE][+-]?\d+)?")
_NOT_GIVEN = {"", "*", "-", "--", "nan", "none", "na", "n/a", "unknown"}
_SLOWEST_USUAL_PERIOD = 30
_FASTEST_PULSAR_MS = 1.39
_MOST_SLOW_BY_CHANCE = 2
"""One pulsar in five is slower than 1.39 s, so a longer list of none but those is suspect."""


def table_records(path: str, content: bytes, warnings: list[str]) -> list[tuple[str, Record]]:
    """Each with its place, for a message."""
    table = read_table(path, lambda names: bool(_columns(names).keys() & SPIN_KEYS), content)
    if not table.header:
        first = ", ".join(next(table.rows, Row(0, [])).cells)[:200]
        raise TableError(
            f"{path}: neither psrcat.db, a .par file nor a table with a column named period (s), "
            f"period (ms) or frequency (Hz); it starts with {first!r}"
        )
    rows, names = list(table.rows), table.names
    if rows and _gives_units(rows[0]):
        units = rows.pop(0)
        names = [column_name(f"{name} {cell(units, at)}") for at, name in enumerate(names)]
    columns = _columns(names)
    for column in columns.values():
        table.column(table.names[column])  # Refuses two columns of one name.
    if "retrieval_date" in names and names[columns.get("P0", 0)] == "p":  # Pulsar Survey Scraper
        columns["P0_MS"] = columns.pop("P0")
    records = [_record(table, row, columns) for row in rows]
    if "P0" in columns and re.fullmatch(_PERIOD, names[columns["P0"]]):
        _check_period_unit(table, columns, _numbers(records, "P0"))
    # A frequency that is not one over the period beside it is the receiver's.
    period = np.fmax(_numbers(records, "P0"), _numbers(records, "P0_MS") / 1000)
    disagrees = np.abs(_numbers(records, "F0") * period - 1) > 0.05
    if disagrees.any() and not names[columns["F0"]].startswith("f0"):
        del columns["F0"]
        records = [_record(table, row, columns) for row in rows]
    ignored = [
        title or f"column {at + 1}"
        for at, title in enumerate(table.header)
        if at not in columns.values() and (title or any(cell(row, at) for row in rows))
    ]
    if ignored:
        titles = ", ".join(map(repr, ignored))
        warnings.append(f"{path}: ignored the column{'s' * (len(ignored) > 1)} {titles}")
    for row, record in zip(rows, records, strict=True):
        _settle_type(table, record, ignored)
        unnamed = "RFI" if record.get("TYPE") == "RFI" else f"{Path(path).name}:{row.line}"
        record.setdefault("PSRJ", unnamed)
    return [(f"{path}, line {row.line}", each) for row, each in zip(rows, records, strict=True)]


def _columns(names: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for key, patterns in _COLUMNS_OF_KEY.items():
        found = (
            at for wanted in patterns for at, name in enumerate(names) if re.fullmatch(wanted, name)
        )
        if (column := next(found, None)) is not None:
            columns[key] = column
    return columns


def _gives_units(row: Row) -> bool:
    """psrcat and spreadsheets put `(s)` and `(Hz)` on a line below the names."""
    words = set(map(column_name, row.cells))
    return bool(words & {"s", "ms", "hz", "mhz"}) and not any(word[:1].isdigit() for word in words)


def _numbers(records: list[Record], key: str) -> np.ndarray:
    return np.array([record.get(key, "nan") for record in records], float)


def _check_period_unit(table: Table, columns: dict[str, int], periods: np.ndarray) -> None:
    """`period` and `P0` are seconds, unless the values say otherwise. Other lists give a `P` or
    a `Period` in ms as often as in s."""
    title, name = table.header[columns["P0"]], table.names[columns["P0"]]
    periods = periods[periods > 0]
    too_slow = (periods > _SLOWEST_USUAL_PERIOD).sum() > len(periods) / 2
    fits_both = len(periods) and periods.min() > _FASTEST_PULSAR_MS
    is_vouched = len(periods) <= _MOST_SLOW_BY_CHANCE and (title == "period" or name == "p0")
    in_doubt = fits_both and not (is_vouched or columns.keys() & {"F0", "TOLERANCE"})
    if too_slow or in_doubt or name not in ("period", "p0"):
        raise TableError(
            f"{table.path}: the column {title!r} could be in seconds or milliseconds; "
            f"name it '{title} (s)' or '{title} (ms)'"
        )


def _record(table: Table, row: Row, columns: dict[str, int]) -> Record:
    if any(row.cells[len(table.header) :]):
        return {"ERROR": f"{len(row.cells)} cells under {len(table.header)} columns"}
    record = {}
    for key, column in columns.items():
        text = cell(row, column)
        if text.casefold() in _NOT_GIVEN:
            continue
        if key in _TEXT_KEYS:
            record[key] = text
            continue
        if quoted := _WITH_UNCERTAINTY.fullmatch(text):
            text, record[f"{key}_ERR"] = quoted[1] + (quoted[3] or ""), quoted[2]
        if key in ("RAJ", "DECJ"):
            text = re.sub(r"[hdms°'\"\s:]+", ":", text.replace("\N{MINUS SIGN}", "-")).strip(":")
            key += "" if ":" in text else "D"
        else:
            try:
                value = parse_number(text, table.delimiter)
            except ValueError as error:
                return {"ERROR": f"{table.header[column]}: {error}"}
            text = text if re.fullmatch(r"[0-9.,]+([eE][+-]?\d+)?", text) else repr(value)
        record[key] = text.replace(",", ".")
    return record if record.keys() & SPIN_KEYS else {"ERROR": "no period"}


def _settle_type(table: Table, record: Record, ignored: list[str]) -> None:
    """A row that says nothing but a period is RFI, unless it seems to be a pulsar."""
    kind = column_name(record.get("TYPE", ""))
    if kind in ("rfi", "birdie"):
        record["TYPE"] = "RFI"
    elif record.keys() & {"ERROR", "RAJ", "RAJD", "ELONG"} or float(record.get("DM", 0)):
        return
    elif doubtful := [
        title for title in ignored if _LIKE_DM_OR_POSITION.search(column_name(title))
    ]:
        raise TableError(
            f"{table.path}: its pulsars would be taken for RFI without the columns "
            f"{', '.join(map(repr, doubtful))}; name them dm, ra and dec, or add a column type"
        )
    elif kind or _PULSAR_NAME.match(record.get("PSRJ", "")):
        record["ERROR"] = "a pulsar needs a position or a DM"
    else:
        record["TYPE"] = "RFI"
