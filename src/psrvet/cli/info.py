"""psrvet info"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from psrvet.cli.options import Refine, argument, switch
from psrvet.errors import UnknownFormatError

_FOLD_NUMBERS = ("period", "pdot", "pddot", "pepoch", "period_bary", "dm")
_THRESHOLD = "(the model's raw output that scores 0.5)"


def info(
    target: Annotated[
        str, argument("NAME|FILE", "A candidate file or tar member, or a model's name or file.")
    ] = "multiview",
    as_json: Annotated[bool, switch("--json", "Print one JSON object.")] = False,
    refine: Refine = True,
) -> None:
    """Describe a candidate or a model."""
    from psrvet.tables.ranked import Ranked

    # JSON has no word for NaN or infinity.
    facts = json.loads(json.dumps(_facts(target, refine)), parse_constant=lambda word: None)
    units = {name: column.unit for name, column in Ranked.columns.items()}
    lines = _lines(facts, units | {"threshold": _THRESHOLD})
    print(json.dumps(facts, indent=1) if as_json else "\n".join(lines))


def _facts(target: str, refining: bool) -> dict[str, Any]:
    import zipfile

    from psrvet.models import builtin_models, load_model

    if target not in builtin_models() and not target.endswith(".psrvet"):
        try:
            return _candidate_facts(target, refining)
        except UnknownFormatError:
            if not (Path(target).is_file() and zipfile.is_zipfile(target)):
                raise
    model = load_model(target)
    keys = ("method", "fingerprint", "threshold", "seed", "inputs", "training", "figures")
    sizes = {member: len(content) for member, content in model.members.items()}
    return {"model": model.name, **{key: getattr(model, key) for key in keys}, "bytes": sizes}


def _candidate_facts(location: str, refining: bool) -> dict[str, Any]:
    from psrvet.files.locations import load
    from psrvet.folds.evidence import describe, measure
    from psrvet.folds.refine import refine

    read = load(location)
    fold = refine([read])[0] if refining else read
    freqs = [] if read.freqs is None else read.freqs.tolist()
    moved = fold.refinement._asdict() if fold.refinement else {}
    return {
        "candidate": location,
        "source": fold.source or None,
        **{key: getattr(fold, key) for key in _FOLD_NUMBERS},
        **{key: moved.get(key) for key in ("period_err", "pdot_err", "dm_err")},
        "file_period": read.period,
        "file_dm": read.dm,
        "turns_taken_out": {
            key: round(moved[key], 3) for key in ("slope", "curve", "jerk", "sweep") if moved
        },
        **{key: getattr(fold, key) or None for key in ("frame", "telescope", "beam")},
        **{key: getattr(fold, key) for key in ("ra", "dec", "mjd", "tobs")},
        "bins": read.subints.shape[1],
        "subints": len(read.subints),
        "subbands": len(freqs),
        "low_mhz": min(freqs, default=None),
        "high_mhz": max(freqs, default=None),
        "snr": round(float(measure([fold])["snr"][0]), 2),
        "file_snr": fold.snr,
        "evidence": describe(fold),
    }


def _lines(facts: Mapping[str, Any], units: Mapping[str, str], indent: str = "") -> Iterator[str]:
    width = max(map(len, facts), default=0) + 2
    for key, value in facts.items():
        if isinstance(value, Mapping) and value:
            yield indent + _shown(key)
            yield from _lines(value, {}, indent + "  ")
        else:
            unit = "" if value is None else units.get(key, "")
            yield f"{indent}{_shown(key):{width}}{_shown(value)} {unit}".rstrip()


def _shown(value: Any) -> str:
    if value is None or value == {}:
        return "-"
    if isinstance(value, Mapping):
        return ", ".join(f"{_shown(key)} {_shown(item)}" for key, item in value.items())
    if isinstance(value, list) and len(value) > 3 and isinstance(value[-1], Mapping):
        return f"{len(value)} records, the last: {_shown(value[-1])}"
    if isinstance(value, list):
        return "; ".join(map(_shown, value))
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    # Text from a file must not drive the terminal.
    return text if text.isprintable() else ascii(text)
