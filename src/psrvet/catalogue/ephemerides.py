"""psrcat.db and `.par` files, which share their syntax, alone or in a folder or an archive."""

import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from psrvet.catalogue.records import KEYS, Record
from psrvet.errors import TableError

MAX_BYTES = 200_000_000
DATABASE = "psrcat.db"

_MAX_MEMBERS = 100_000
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


def file_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TableError(f"{path}: the catalogue cannot be read ({error.strerror})") from None
    if len(data) > MAX_BYTES:
        raise TableError(f"{path}: too large for a catalogue (over {MAX_BYTES:,} bytes)")
    return data


def decoded(data: bytes) -> str:
    """Text in which every line follows a line feed. Only comments hold anything but ASCII."""
    return "\n" + data.decode("utf-8-sig", errors="replace").replace("\r", "\n")


def is_ephemeris(text: str) -> bool:
    return bool(_SPIN.search(text) or (_OLD_SPIN.search(text) and _NAME.search(text)))


def is_release(text: str) -> bool:
    return text.startswith("\n#CATALOGUE")


def ends_a_record(text: str) -> bool:
    """A release of psrcat.db ends each record, the last one too, with a line that starts "@"."""
    return text[-4096:].rstrip().rpartition("\n")[2].startswith("@")


def ephemeris_records(text: str) -> Iterator[Record]:
    if not is_release(text):  # People indent a key, or type it in lower case.
        text = _LOOSE_KEY.sub(lambda key: f"\n{key[1].upper()}", text)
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


def folder_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if _is_wanted(path) and not path.is_dir())


def archive_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of psrcat.db and of each `.par` file in a tar archive."""
    size = 0
    try:
        with tarfile.open(path) as tar:
            for count, member in enumerate(tar):
                size += member.size
                if size > MAX_BYTES or count > _MAX_MEMBERS:
                    raise TableError(f"{path}: too large for a catalogue once it is unpacked")
                wanted = member.isfile() and _is_wanted(PurePosixPath(member.name))
                if wanted and (content := tar.extractfile(member)):
                    yield member.name, content.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise TableError(f"{path}: the archive is damaged or cut short ({error})") from None


def is_archive(path: Path) -> bool:
    try:
        return path.is_file() and tarfile.is_tarfile(path)
    except (EOFError, zlib.error):
        return True
    except OSError:
        return False


def _is_wanted(path: Path | PurePosixPath) -> bool:
    """psrcat's package has other .db files, and the F1 of a .refold.par holds for an hour or so."""
    name = path.name.lower()
    is_par = name.endswith((".par", ".eph")) and not name.endswith(".refold.par")
    return name == DATABASE or (is_par and name[0] != ".")
