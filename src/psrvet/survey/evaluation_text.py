"""The result of `evaluate` as tables for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from psrvet.candidate import MILLISECOND_PERIOD

Figures = Mapping[str, Any]

_OVERALL = {
    "recall": "recall",
    "precision": "precision",
    "f1": "F1",
    "specificity": "specificity",
    "fpr": "FPR",
    "prevalence": "prevalence",
    "auc": "AUC",
    "average_precision": "average precision",
    "recall_at_0.1pct_fpr": "recall at 0.1% FPR",
    "recall_at_1pct_fpr": "recall at 1% FPR",
    "recall_at_5pct_fpr": "recall at 5% FPR",
}
_BY_PART = {
    "recall": "recall",
    "fpr": "FPR",
    "auc": "AUC",
    "recall_at_overall_1pct_fpr": "recall at overall 1% FPR",
}


def describe(result: Figures) -> str:
    rankings = _rankings(result)
    confusion = [["", "pulsars kept", "pulsars missed", "others kept", "others rejected"]]
    for name, found in rankings.items():
        counts = [f"{found[count]:,}" for count in ("tp", "fn", "fp", "tn")]
        confusion.append(
            [f"{'score' if name == 'model' else 'S/N'} >= {found['threshold']:g}", *counts]
        )
    overall = [["", *rankings]]
    overall += [
        [title, *(_figure(found, key) for found in rankings.values())]
        for key, title in _OVERALL.items()
    ]
    sections = [
        f"{result['model']} on {_size(result)}, in {result['groups']:,} groups",
        _aligned(confusion),
        _aligned(overall),
        _breakdown("by survey", result["by_survey"]),
        _breakdown(f"by period (split at {MILLISECOND_PERIOD * 1000:g} ms)", result["by_period"]),
        "\n".join(_notes(result)),
    ]
    return "\n\n".join(filter(None, sections))


def _notes(result: Figures) -> list[str]:
    notes = ["In brackets: 95% intervals, from a bootstrap over groups. A dash is undefined here."]
    if 0 < result["others"] < 1000:
        finest = "1%" if result["others"] < 100 else "0.1%"
        notes.append(f"With {result['others']} others, an FPR of {finest} allows no false alarm.")
    if result["unlabelled"]:
        notes.append(f"Left out, having no label: {result['unlabelled']:,}.")
    if result["errors"]:
        notes.append(f"Left out, as they could not be scored: {len(result['errors']):,}.")
    return notes


def _breakdown(title: str, parts: Mapping[str, Figures]) -> str:
    if len(parts) < 2:
        return ""
    rows = [[title, *_BY_PART.values()]]
    for name, part in parts.items():
        shown = "".join(letter if letter.isprintable() else "?" for letter in name)
        rows.append([f"{shown}: {_size(part)}"])
        rows += [
            [f"  {ranking}", *(_figure(found, key) for key in _BY_PART)]
            for ranking, found in _rankings(part).items()
        ]
    return _aligned(rows)


def _rankings(part: Figures) -> dict[str, Figures]:
    return {"model": part} | ({"S/N alone": part["snr_alone"]} if part["snr_alone"] else {})


def _size(part: Figures) -> str:
    return f"{part['pulsars']:,} pulsars and {part['others']:,} others"


def _figure(found: Figures, key: str) -> str:
    if found[key] is None:
        return "-"
    number = ("{:.4f}" if key == "fpr" else "{:.3f}").format
    interval = ", ".join(map(number, found["intervals"][key] or ()))
    return f"{number(found[key])} [{interval}]" if interval else number(found[key])


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """A row of one cell is a heading, and widens no column."""
    full = [row for row in rows if len(row) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
