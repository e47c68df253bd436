"""Figures of merit as tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def heading(key: str) -> str:
    """`recall_at_1pct_fpr` is `recall at 1% FPR`."""
    words = key.replace("pct", "%").split("_")
    return " ".join(word.upper() if word in ("f1", "fpr", "auc") else word for word in words)


def cell(key: str, value: Any) -> str:
    """A false-positive rate gets a fourth decimal, and what is undefined a dash."""
    if isinstance(value, float):
        return f"{value:.4f}" if key.endswith("fpr") and "recall" not in key else f"{value:,.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else value


def table(title: str, rows: Sequence[Mapping[str, Any]], keys: Iterable[str] = ()) -> str:
    """With a column for each of the keys, by default all of the first row's."""
    keys = list(keys or rows[0])
    body = [[cell(key, row.get(key, "")) for key in keys] for row in rows]
    return f"{title}\n\n{aligned([list(map(heading, keys)), *body])}\n"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A row of one cell is a heading, and widens no column."""
    full = [row for row in rows if len(row) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
