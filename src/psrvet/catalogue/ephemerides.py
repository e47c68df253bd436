"""psrcat.db and `.par` files, which share their syntax."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from psrvet.catalogue.records import KEYS, Record

DATABASE = "psrcat.db"

_SYNONYMS = {
    "RA": "RAJ", "DEC": "DECJ", "LAMBDA": "ELONG", "BETA": "ELAT",
    "P": "P0", "F": "F0", "PDOT": "P1", "E": "ECC",
}  # fmt: skip
# One pass picks the few lines that matter out of 10 MB. "@" ends a record. After a value may come
# a flag that says it was fitted, and its uncertainty.
_ENTRY = re.compile(
    rf"\n(?:@|({'|'.join([*KEYS, 'PSR', *_SYNONYMS])})[ \t]+(\S+)[ \t]*+"
    r"(?:[012][ \t]+(?=\.?\d))?(\.?\d[\d.]*+(?:[dDeE][+-]?\d+)?(?!\S))?)"
)
# The range that `psrvet followup` gives for the next observation, which allows for an orbit.
_PERIOD_RANGE = re.compile(r"\n# period (\d[\d.e-]*) to (\d[\d.e-]*) s at the barycentre")
_HUGE = re.compile(r"\d{12}.*|.*[dDeE]\+?0*[1-9]\d+")
_LOOSE_KEY = re.compile(r"\n[ \t]*(\w+)")
# In a table, F or P may be the name of a cluster's pulsar, and PSR may start a name.
_SPIN = re.compile(r"\n[ \t]*(?:[FP]0[ \t]+\.?\d|PSRJ[ \t]+[JB]?\d)", re.IGNORECASE)
_OLD_SPIN = re.compile(r"\n[ \t]*[FP][ \t]+\.?\d")
_NAME = re.compile(r"\n[ \t]*PSRB?[ \t]+[JB]?\d")


def is_named_so(name: str, head: bytes = b"") -> bool:
    """psrcat's package has other .db files, and the F1 of a .refold.par holds for an hour or so."""
    name = re.split("/|::", name.lower())[-1]
    return name == DATABASE or (name.endswith((".par", ".eph")) and ".refold." not in name)


def decoded(data: bytes) -> str:
    """Text in which every line follows a line feed. Only comments hold anything but ASCII."""
    return "\n" + data.decode("utf-8-sig", errors="replace").replace("\r", "\n")


def is_ephemeris(text: str) -> bool:
    return bool(_SPIN.search(text) or (_OLD_SPIN.search(text) and _NAME.search(text)))


def is_cut_short(text: str) -> bool:
    """A release of psrcat.db ends each record, the last one too, with a line that starts "@"."""
    return "\n@" in text and not text[-4096:].rstrip().rpartition("\n")[2].startswith("@")


def ephemeris_records(name: str, text: str, warnings: list[str]) -> list[tuple[str, Record]]:
    """Each with its place, for a message."""
    if not text.startswith("\n#CATALOGUE"):  # People indent a key, or type it in lower case.
        text = _LOOSE_KEY.sub(lambda key: f"\n{key[1].upper()}", text)
    elif is_cut_short(text):
        warnings.append(f"{name}: stops inside a record, so pulsars may be missing; fetch it again")
        text = text.rpartition("\n")[0]
    if len(records := list(_records(text)) or [{}]) > 1:
        return [(f"{name}, {each.get('PSRJ', 'a record')[:40]}", each) for each in records]
    (record,) = records
    if not record.keys() & {"F0", "P0"}:
        record["ERROR"] = "no F0 or P0"
    return [(name, {"PSRJ": record.get("PSRB", Path(name).stem)} | record)]


def _records(text: str) -> Iterator[Record]:
    record: Record = {}
    if text.startswith("\n# psrvet followup") and (found := _PERIOD_RANGE.search(text)):
        with suppress(ValueError, ZeroDivisionError):
            shortest, longest = map(float, found.groups())
            record["TOLERANCE"] = repr((longest - shortest) / (longest + shortest))
    for key, value, error in _ENTRY.findall(text + "\n@"):
        key = _SYNONYMS.get(key, key)
        if record and (not key or (key in ("PSRJ", "PSR") and key in record)):
            if "PSR" in record:
                record.setdefault("PSRB" if "PSRJ" in record else "PSRJ", record["PSR"])
            yield record
            record = {}
        if key and key not in record:
            record[key] = value
            # TEMPO2 gives a parameter that its fit did not constrain an error of any size.
            if error and not _HUGE.fullmatch(error):
                record[f"{key}_ERR"] = error
