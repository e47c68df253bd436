"""The record of a run, from which `--resume` continues. It is also the lock on the output.

A line of JSON names the model, and each later line holds one batch of rows. Lines are only ever
appended, so a kill can spoil none but the last. Failures are not kept: they are tried again.
"""

import json
import os
import re
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from psrvet.errors import OutputError, UsageError
from psrvet.files.locations import MEMBER_SEPARATOR, Archive, Ending, Unreadable, split
from psrvet.formats.sidecars import place_of
from psrvet.output import hidden_beside, locked, writing_to
from psrvet.survey.rows import ROW, Rows, blank_rows
from psrvet.workers.tasks import Batch

FORMAT_VERSION = 3

_FIRST_FIELDS = "period dm ra dec mjd tobs low_mhz high_mhz score snr duty unusual"
_FIRST_ROW = np.dtype([(name, "<f8") for name in _FIRST_FIELDS.split()])
_SECOND_ROW = np.dtype([field for field in ROW.descr if field[0] != "peaks"])
_ROW_OF_SIZE: dict[float, np.dtype] = {row.itemsize: row for row in (_FIRST_ROW, _SECOND_ROW, ROW)}


@contextmanager
def open_journal(output: str, fingerprint: str, *, resume: bool) -> Iterator["Journal"]:
    """It is removed at the end if it holds nothing, or if a run without `resume` succeeds."""
    journal, is_done = Journal(output), False
    with writing_to(output):
        try:
            lock = locked(journal.path, "a", wait=False)
        except BlockingIOError:
            cause = "another run is writing it; wait for it, or use another -o"
            raise OutputError(f"{output}: {cause}") from None
    with lock:
        try:
            journal.begin(fingerprint, resume=resume)
            yield journal
            is_done = not resume
        finally:
            with suppress(OSError):
                if is_done or journal.is_empty():
                    journal.path.unlink()


class Journal:
    """A file is known by its stamp, and a member by its name and its archive's stamp."""

    def __init__(self, output: str) -> None:
        self.path, self._output = hidden_beside(output, ".journal"), output
        self.outdated = 0
        """How many rows an earlier release had scored, which must be scored again."""
        self._first_format_rows: dict[str, np.ndarray] = {}
        self._stamps: dict[str, str] = {}
        self._members_seen: Counter[str] = Counter()

    def begin(self, fingerprint: str, *, resume: bool) -> None:
        """Keep the rows of this model, even without `resume`, which may have been forgotten."""
        header = next(self._lines(), {})
        version, is_same_model = header.get("psrvet_journal"), header.get("model") == fingerprint
        if is_same_model and version in (2, FORMAT_VERSION):
            return
        if resume and version not in (1, 2) and not self.is_empty():
            raise self._refusal(version)
        for record, rows in self._records() if resume else ():
            self.outdated += len(rows)
            rows["file_period"], rows["file_dm"] = rows["period"], rows["dm"]
            prefix = record["archive"] + MEMBER_SEPARATOR if "archive" in record else ""
            for place, name in enumerate(record["names"] if is_same_model else ()):
                self._first_format_rows[prefix + name] = rows[place : place + 1]
        header = {"psrvet_journal": FORMAT_VERSION, "model": fingerprint}
        with writing_to(self._output):
            self.path.write_text(json.dumps(header))

    def is_empty(self) -> bool:
        with self.path.open("rb") as lines:
            return not (lines.readline() and lines.read(1))

    def restore(self, sources: list[str], rows: Rows) -> list[str]:
        """Add what is known of unchanged files to `rows`. Returns the sources still to be read."""
        source_of = {stamp: source for source in sources if (stamp := _stamp(source))}
        finished: set[str] = set()
        members: defaultdict[Archive, set[str]] = defaultdict(set)
        for record, block in self._records():
            names = record["names"]
            if "archive" not in record:
                paths = [source_of.pop(stamp, "") for stamp in names]
                finished.update(paths)
            elif isinstance(archive := source_of.get(record["archive"]), Archive):
                done, prefix = members[archive], archive + MEMBER_SEPARATOR
                paths = ["" if name in done else prefix + name for name in names]
                done.update(names)
                if "ending" in record and record.get("total") == len(done):
                    rows.endings[archive] = Ending(*record["ending"])
                    finished.add(archive)
            else:
                continue
            is_wanted = np.array(list(map(bool, paths)), bool)
            rows.add(list(filter(None, paths)), block[is_wanted])
        for archive, done in members.items():
            archive.done, self._members_seen[archive] = frozenset(done), len(done)
        return [source for source in sources if source not in finished]

    def salvage(self, batch: Batch, rows: Rows) -> None:
        """Rows of format 1 lack most columns, so they serve only for files that cannot be read."""
        for failure in batch.failures.copy():
            short_stamp = re.sub(r":\S*", "", _stamp(failure.path), count=1)
            if short_stamp in self._first_format_rows:
                rows.add([failure.path], self._first_format_rows[short_stamp])
                batch.failures.remove(failure)

    def stamped(self, sources: Iterable[str]) -> Iterator[str]:
        """Note each file's state before it is read, so that a later change is never missed."""
        for source in sources:
            self._stamps[source] = _stamp(source)
            yield source

    def record(self, batch: Batch) -> None:
        block = batch.result.tobytes() if batch.locations else b""
        record: dict[str, Any] = {"rows": b64encode(block).decode()}
        if batch.archive is None:
            record["names"] = [self._stamps.pop(location) for location in batch.locations]
        else:
            prefix = len(batch.archive + MEMBER_SEPARATOR)
            record["archive"] = self._stamps[batch.archive]
            record["names"] = [location[prefix:] for location in batch.locations]
            self._members_seen[batch.archive] += len(batch.locations) + len(batch.failures)
            if batch.ending is not None:
                # With this many rows on record, the archive need not be opened again.
                record |= {"total": self._members_seen[batch.archive], "ending": batch.ending}
        if batch.locations or batch.ending is not None:
            with writing_to(self._output), self.path.open("a") as file:
                file.write(f"\n{json.dumps(record)}")  # The line before may have been cut short.

    def _records(self) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """Every whole record, of any format. The files of a spoilt one are simply scored again."""
        for record in self._lines():
            with suppress(KeyError, TypeError, ValueError):
                block, names = b64decode(record["rows"]), record["names"]
                layout = _ROW_OF_SIZE[len(block) / len(names)] if names else ROW
                rows = blank_rows(len(names))
                rows[list(layout.names or ())] = np.frombuffer(block, layout)
                yield record, rows

    def _lines(self) -> Iterator[dict[str, Any]]:
        with self.path.open("rb") as lines:
            for line in lines:
                with suppress(TypeError, ValueError):
                    yield dict(json.loads(line))

    def _refusal(self, version: object) -> UsageError:
        if isinstance(version, int) and version > FORMAT_VERSION:
            cause = "was written by a newer psrvet; upgrade"
        elif version == FORMAT_VERSION:
            cause = "holds the scores of another model; use that --model"
        else:
            cause = f"has a damaged journal, {self.path}; restore it"
        return UsageError(f"{self._output}: {cause}, or leave out --resume to start again")


def _stamp(source: str) -> str:
    """Size, times and absolute path. Empty if there is no such file.

    Unpacking a tar sets the time of modification, but nothing can set the time of change.
    """
    if isinstance(source, Unreadable):
        return ""
    try:
        status = os.stat(split(source)[0])
    except (OSError, ValueError):
        return ""
    times = f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
    if sidecar := place_of(source):
        with suppress(OSError):  # It may be written well after its fold.
            times += f":{os.stat(sidecar[0]).st_ctime_ns}"
    return f"{status.st_size} {times} {os.path.abspath(source)}"
