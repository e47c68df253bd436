"""The result of `evaluate` as tables for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from psrvet.candidate import MILLISECOND_PERIOD
from psrvet.drawing.text_tables import aligned, cell, heading
from psrvet.metrics import FIXED_FPRS

Figures = Mapping[str, Any]

_AT_THRESHOLD = ("recall", "precision", "f1", "specificity", "fpr", "prevalence")
_BY_PART = ("recall", "fpr", "auc", "recall_at_overall_1pct_fpr")


def describe(result: Figures) -> str:
    rankings = _rankings(result)
    confusion = [["", "pulsars kept", "pulsars missed", "others kept", "others rejected"]]
    for name, found in zip(("score", "S/N"), rankings.values(), strict=False):
        counts = [f"{found[count]:,}" for count in ("tp", "fn", "fp", "tn")]
        confusion.append([f"{name} >= {found['threshold']:g}", *counts])
    overall = [["", *rankings]]
    for key in (*_AT_THRESHOLD, "auc", "average_precision", *FIXED_FPRS):
        overall.append([heading(key), *(_figure(found, key) for found in rankings.values())])
    sections = [
        f"{result['model']} on {_size(result)}, in {result['groups']:,} groups",
        aligned(confusion),
        aligned(overall),
        _breakdown("by survey", result["by_survey"]),
        _breakdown(f"by period (split at {MILLISECOND_PERIOD * 1000:g} ms)", result["by_period"]),
        "\n".join(_notes(result)),
    ]
    return "\n\n".join(filter(None, sections))


def _notes(result: Figures) -> Iterator[str]:
    yield "In brackets: 95% intervals, from a bootstrap over groups. A dash is undefined here."
    if 0 < result["others"] < 1000:
        finest = "1%" if result["others"] < 100 else "0.1%"
        yield f"With {result['others']} others, an FPR of {finest} allows no false alarm."
    if result["unlabelled"]:
        yield f"Left out, having no label: {result['unlabelled']:,}."
    if result["errors"]:
        yield f"Left out, as they could not be scored: {len(result['errors']):,}."


def _breakdown(title: str, parts: Mapping[str, Figures]) -> str:
    rows = [[title, *map(heading, _BY_PART)]]
    for name, part in parts.items():
        shown = "".join(letter if letter.isprintable() else "?" for letter in name)
        rows.append([f"{shown}: {_size(part)}"])
        for ranking, found in _rankings(part).items():
            rows.append([f"  {ranking}", *(_figure(found, key) for key in _BY_PART)])
    return aligned(rows) if len(parts) > 1 else ""


def _rankings(part: Figures) -> dict[str, Figures]:
    return {"model": part} | ({"S/N alone": part["snr_alone"]} if part["snr_alone"] else {})


def _size(part: Figures) -> str:
    return f"{part['pulsars']:,} pulsars and {part['others']:,} others"


def _figure(found: Figures, key: str) -> str:
    interval = ", ".join(cell(key, limit) for limit in found["intervals"][key] or ())
    return f"{cell(key, found[key])} [{interval}]" if interval else cell(key, found[key])
