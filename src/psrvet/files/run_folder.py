"""A folder that holds one run of a command, with a checksum on record for each of its files."""

import os
from collections.abc import Callable, Iterable, Mapping
from hashlib import sha256
from pathlib import Path

from psrvet.output import Kind, PathLike, check_outputs, checksum, make_folder, write_bytes

Listed = tuple[Path, bytes]
"""A file and its checksum."""


def write_folder(
    folder: Path,
    texts: Mapping[str, str],
    command: str,
    *,
    inputs: Iterable[PathLike | None] = (),
    overwrite: bool = False,
    note: Callable[[str], None],
    unrecorded: Callable[[Path], Iterable[Path]] = lambda folder: (),
) -> None:
    """Write these texts, by their paths within the folder, and remove what the run before wrote.

    An edited file is never removed, and is replaced only with `overwrite`. `unrecorded` finds the
    unedited files of a release that kept no record.
    """
    record = _record_of(folder, command)
    earlier = _read(record)
    unedited = {path for path, recorded in earlier if checksum(path) == recorded}
    if folder.is_dir() and not record.exists():
        unedited = set(unrecorded(folder))
    contents = {folder / name: text.encode() for name, text in texts.items()}
    for parent in {folder, *(path.parent for path in contents)}:
        make_folder(parent)
    read = {os.path.realpath(path) for path in inputs if path}
    kind = Kind(f"a file of psrvet {command}", unedited.__contains__)
    check_outputs(*((path, kind) for path in contents), inputs=read, overwrite=overwrite)

    new = [(path, sha256(content).hexdigest().encode()) for path, content in contents.items()]
    # Both runs are on record until this one is whole, in case it is killed.
    _write(record, [*earlier, *((path, checksum(path)) for path in unedited), *new])
    for path in unedited - contents.keys():
        if os.path.realpath(path) not in read:
            path.unlink()
    for path, content in contents.items():
        write_bytes(path, content, sync=False)  # There may be thousands.
    left = {path: recorded for path, recorded in earlier if path not in contents and path.exists()}
    _write(record, [*new, *left.items()])
    for path in left:
        note(f"{path}: is from an earlier run, and is kept because it was edited or is an input")


def refresh(folder: Path, name: str, command: str, make_text: Callable[[], str]) -> bool:
    """Write one file of a run again, if it is unedited and may be written. Returns whether."""
    record, path = _record_of(folder, command), folder / name
    earlier = _read(record)
    is_writable = os.access(folder, os.W_OK) and os.access(path, os.W_OK)
    if not is_writable or (path, checksum(path)) not in earlier:
        return False
    write_bytes(path, make_text().encode())
    _write(record, (dict(earlier) | {path: checksum(path)}).items())
    return True


def _record_of(folder: Path, command: str) -> Path:
    return folder / f".psrvet-{command}.sha256"


def _write(record: Path, files: Iterable[Listed]) -> None:
    """As `sha256sum` lists files."""
    lines = (b"%s  %s\n" % (sha, bytes(path.relative_to(record.parent))) for path, sha in files)
    write_bytes(record, b"".join(lines))


def _read(record: Path) -> list[Listed]:
    """A line that points outside the folder is passed over."""
    folder = record.parent
    lines = record.read_bytes().splitlines() if record.is_file() else []
    cells = (line.partition(b"  ") for line in lines)
    listed = [(folder / os.fsdecode(name), sha) for sha, _, name in cells if name]
    return [(path, sha) for path, sha in listed if path.resolve().is_relative_to(folder.resolve())]
