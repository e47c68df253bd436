"""The record of a run, from which `--resume` continues. It is also the lock on the output.

A line of JSON names the model, and each later line holds one batch of rows. Lines are only ever
appended, so a kill can spoil none but the last. Failures are not kept: they are tried again.
"""

import binascii
import fcntl
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from io import FileIO
from itertools import count, islice
from typing import Any

import numpy as np

from psrvet.errors import OutputError, UsageError
from psrvet.files.locations import MEMBER_SEPARATOR, Archive, SidecarSnrs, Unreadable, split
from psrvet.formats.sidecars import place_of
from psrvet.output import cannot_write, fitted_name
from psrvet.survey.rows import ROW, Rows, blank_rows
from psrvet.workers.tasks import Batch

FORMAT_VERSION = 3

_FIRST_FIELDS = (
    "period", "dm", "ra", "dec", "mjd", "tobs", "low_mhz", "high_mhz",
    "score", "snr", "duty", "unusual",
)  # fmt: skip
_FIRST_ROW = np.dtype([(name, "<f8") for name in _FIRST_FIELDS])
_SECOND_ROW = np.dtype([field for field in ROW.descr if field[0] != "peaks"])
_ROW_OF_SIZE: dict[float, np.dtype] = {row.itemsize: row for row in (_FIRST_ROW, _SECOND_ROW, ROW)}
_ROWS_PER_COPY = 10_000


@contextmanager
def open_journal(output: str, fingerprint: str, *, resume: bool) -> Iterator["Journal"]:
    """It is removed at the end if it holds nothing, or if a run without `resume` succeeds."""
    folder, name = os.path.split(os.path.realpath(output))
    with _locked(os.path.join(folder, fitted_name(f".{name}", ".journal")), output) as file:
        journal, is_done = Journal(file, output), False
        try:
            journal.begin(fingerprint, resume=resume)
            yield journal
            is_done = not resume
        finally:
            if is_done or journal.is_empty:
                with suppress(OSError):
                    os.unlink(file.name)


class Journal:
    def __init__(self, file: FileIO, output: str) -> None:
        self._file, self._output = file, output
        self.is_empty = not any(islice(self._lines(), 1, 2))
        self.outdated = 0
        """How many rows an earlier release had scored, which must be scored again."""
        self._earlier: dict[bytes, bytes] = {}
        self._folder = os.getcwd()
        self._stamps: dict[str, str] = {}
        self._members_scored: Counter[str] = Counter()
        self._members_failed: Counter[str] = Counter()

    def begin(self, fingerprint: str, *, resume: bool) -> None:
        """Keep the rows of this model, even without `resume`, which may have been forgotten."""
        found = _parsed(next(self._lines(), b""))
        version, is_same_model = found.get("psrvet_journal"), found.get("model") == fingerprint
        if is_same_model and version in (2, FORMAT_VERSION):
            return
        if resume and not self.is_empty:
            if version not in (1, 2):
                self._refuse(version)
            self._take_outdated(keep=is_same_model)
        self._file.truncate(0)
        self.is_empty = True
        self._write(json.dumps({"psrvet_journal": FORMAT_VERSION, "model": fingerprint}))

    def restore(
        self, sources: Iterable[str], rows: Rows, snrs: dict[str, SidecarSnrs]
    ) -> list[str]:
        """Add what is known of unchanged files to `rows` and `snrs`. Returns the other sources."""
        values = bytearray()
        files: dict[bytes, int] = {}
        archives: dict[str, dict[str, int]] = {}
        endings: dict[str | None, dict[str, Any]] = {}
        for archive, names, block, record in self._records():
            start = len(values) // ROW.itemsize
            if archive is None:
                files.update(zip(map(_digest, names), count(start)))
            else:
                archives.setdefault(archive, {}).update(zip(names, count(start)))
            values += block.tobytes()
            if "total" in record or "snrs" in record:
                endings[archive] = record

        remaining: list[str] = []
        paths: list[str] = []
        places: list[int] = []
        for source in sources:
            stamp = self._stamp(source)
            if not stamp:
                remaining.append(source)
            elif isinstance(source, Archive):
                members = archives.pop(stamp, {})
                paths += [f"{source}{MEMBER_SEPARATOR}{name}" for name in members]
                places += members.values()
                ending = endings.get(stamp, {})
                snrs[source] = ending.get("snrs", {})
                if ending.get("total") != len(members):
                    source.done = frozenset(members)
                    self._members_scored[source] = len(members)
                    remaining.append(source)
            elif (place := files.pop(_digest(stamp), None)) is not None:
                paths.append(source)
                places.append(place)
            else:
                remaining.append(source)
        del files
        recorded = np.frombuffer(values, ROW)
        for start in range(0, len(paths), _ROWS_PER_COPY):
            part = slice(start, start + _ROWS_PER_COPY)
            rows.add(paths[part], recorded[places[part]])
        return remaining

    def earlier_row(self, location: str) -> np.ndarray | None:
        """What a journal of format 1 held for this file, if it seems not to have changed."""
        row = self._earlier.get(_digest(self._stamp(location, first_format=True)))
        return None if row is None else np.frombuffer(row, ROW)

    def stamped(self, sources: Iterable[str]) -> Iterator[str]:
        """Note each file's state before it is read, so that a later change is never missed."""
        for source in sources:
            self._stamps[source] = self._stamp(source)
            yield source

    def record(self, batch: Batch) -> None:
        record: dict[str, Any] = {}
        if batch.archive is None:
            record["names"] = [self._stamps.pop(location) for location in batch.locations]
            for failure in batch.failures:
                del self._stamps[failure.path]
        else:
            self._members_scored[batch.archive] += len(batch.locations)
            self._members_failed[batch.archive] += len(batch.failures)
            prefix = len(batch.archive + MEMBER_SEPARATOR)
            record["archive"] = self._stamps[batch.archive]
            record["names"] = [location[prefix:] for location in batch.locations]
            if batch.ending:
                record["snrs"] = batch.ending
            if batch.ending is not None and not self._members_failed[batch.archive]:
                # With this many rows on record, the archive need not be opened again.
                record["total"] = self._members_scored[batch.archive]
        if batch.locations or batch.ending is not None:
            block = batch.result.tobytes() if batch.locations else b""
            record["rows"] = binascii.b2a_base64(block, newline=False).decode()
            self._write(f"\n{json.dumps(record)}")  # The line before may have been cut short.
            self.is_empty = False

    def _stamp(self, source: str, *, first_format: bool = False) -> str:
        """Size, times and absolute path. Empty if there is no such file.

        Unpacking a tar sets the time of modification, but nothing can set the time of change.
        """
        if isinstance(source, Unreadable):
            return ""
        try:
            status = os.stat(split(source)[0])
        except (OSError, ValueError):
            return ""
        changed = "" if first_format else f":{status.st_ctime_ns}:{status.st_ino}"
        if not first_format and (place := place_of(source)):
            with suppress(OSError):  # A sidecar may be written well after its fold.
                changed += f":{os.stat(place[0]).st_ctime_ns}"
        path = os.path.normpath(source if source[0] == os.sep else f"{self._folder}/{source}")
        return f"{status.st_size} {status.st_mtime_ns}{changed} {path}"

    def _take_outdated(self, *, keep: bool) -> None:
        """Rows of format 1 lack most columns, so they serve only for files that cannot be read."""
        for archive, names, rows, _ in self._records():
            self.outdated += len(names)
            rows["file_period"], rows["file_dm"] = rows["period"], rows["dm"]
            prefix = f"{archive}{MEMBER_SEPARATOR}" if archive else ""
            for place, name in enumerate(names if keep else ()):
                self._earlier[_digest(prefix + name)] = rows[place].tobytes()

    def _refuse(self, version: object) -> None:
        if isinstance(version, int) and version > FORMAT_VERSION:
            cause = "was written by a newer psrvet; upgrade"
        elif version == FORMAT_VERSION:
            cause = "holds the scores of another model; use that --model"
        else:
            cause = f"has a damaged journal, {self._file.name}; restore it"
        raise UsageError(f"{self._output}: {cause}, or leave out --resume to start again")

    def _records(self) -> Iterator[tuple[str | None, list[str], np.ndarray, Any]]:
        """Every whole record, of any format. The files of a spoilt one are simply scored again."""
        for line in self._lines():
            record = _parsed(line)
            with suppress(KeyError, TypeError, ValueError):
                block, names = binascii.a2b_base64(record["rows"]), record["names"]
                layout = _ROW_OF_SIZE[len(block) / len(names)] if names else ROW
                rows = blank_rows(len(names))
                rows[list(layout.names or ())] = np.frombuffer(block, layout)
                yield record.get("archive"), names, rows, record

    def _lines(self) -> Iterator[bytes]:
        # Closing any other descriptor of this file would give up the lock.
        self._file.seek(0)
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            yield from lines

    def _write(self, text: str) -> None:
        data = text.encode()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise cannot_write(self._output, error) from None


def _locked(path: str, output: str) -> FileIO:
    while True:
        try:
            file = FileIO(path, "a+")
        except OSError as error:
            raise cannot_write(output, error) from None
        try:
            # Workers do not inherit this kind of lock, and it ends with the process.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            file.close()
            cause = "another run is writing it; wait for it, or use another -o"
            raise OutputError(f"{output}: {cause}") from None
        except OSError:
            pass  # Some Lustre mounts have no locks.
        if os.fstat(file.fileno()).st_nlink:
            return file
        file.close()  # The run before ours removed it just as we opened it.


def _digest(stamp: str) -> bytes:
    """A key that takes less memory than a long path."""
    return blake2b(stamp.encode(errors="surrogatepass"), digest_size=15).digest()


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
