"""The one guard on the files that we write.

An existing file is replaced only if it is empty, or of the kind that the command writes and not
edited since, or with `--overwrite`; an input never is. A command checks all its outputs in one call
of `check_outputs`, before the long work. It writes through `replacing`, so that a file appears
whole or not at all. `remember` keeps the checksum by which an edit is noticed.
"""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b, file_digest
from io import FileIO
from pathlib import Path
from typing import NamedTuple, TextIO

from psrvet.errors import OutputError, PsrvetError, UsageError

PathLike = str | os.PathLike[str]

_MAX_NAME_BYTES = 255
_IN_USE = "in-use"


class Kind(NamedTuple):
    """A kind of file that a command writes."""

    name: str
    """Completes "FILE: is not ..."."""
    recognises: Callable[[Path], object]
    """Is given a file that is not empty. A PsrvetError, OSError or ValueError means no."""


def check_outputs(
    *outputs: tuple[PathLike | None, Kind],
    inputs: Iterable[PathLike | None] = (),
    overwrite: bool = False,
) -> None:
    """Refuse what cannot be written or must not be replaced. A path of None is passed over."""
    files: dict[object, tuple[Path, Kind]] = {}
    for path, kind in outputs:
        if path is None or is_stream(path):
            continue
        _check_writable(os.fspath(path))
        if (identity := _identity(path) or os.path.realpath(path)) in files:
            raise UsageError(f"{path}: is named for two outputs; give each a file of its own")
        files[identity] = Path(path), kind
    existing = {identity: file for identity, file in files.items() if file[0].exists()}
    for identity in map(_identity, filter(None, inputs)) if existing else ():
        if identity in existing:
            path = existing[identity][0]
            raise UsageError(f"{path}: is an input, and would be overwritten; use another name")
    for path, kind in () if overwrite else existing.values():
        if cause := _reason_to_keep(path, kind):
            remedy = "use another name, or --overwrite"
            raise UsageError(f"{path}: {cause}, and would be overwritten; {remedy}")


def remember(path: PathLike) -> None:
    """Keep a checksum of what was just written."""
    if not is_stream(path):
        write_bytes(checksum_file(path), checksum(Path(path)))


def checksum_file(path: PathLike) -> Path:
    return hidden_beside(path, ".sha256")


def checksum(path: Path) -> bytes:
    """Empty if there is no such file."""
    with suppress(OSError), path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest().encode()
    return b""


def check_empty(folder: Path, overwrite: bool = False) -> None:
    """Refuse a folder that holds anything. One that does not exist yet is fine."""
    if not overwrite and folder.is_dir() and any(folder.iterdir()):
        raise UsageError(f"{folder}: is not empty; use another folder, or --overwrite")


def head(path: PathLike, size: int = 4096) -> bytes:
    """The start of a file, by which most kinds are known."""
    with open(path, "rb") as file:
        return file.read(size)


def is_stream(path: PathLike) -> bool:
    """Whether it is a pipe or a device, which is written to and never replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def fitted_name(stem: str, suffix: str) -> str:
    """`stem + suffix`, with the stem shortened if a file's name cannot be so long."""
    encoded, room = os.fsencode(stem), _MAX_NAME_BYTES - len(os.fsencode(suffix))
    if len(encoded) > room:
        digest = blake2b(encoded, digest_size=6).hexdigest()
        stem = f"{encoded[: room - len(digest) - 1].decode(errors='ignore')}~{digest}"
    return stem + suffix


def hidden_beside(path: PathLike, suffix: str) -> Path:
    file = _followed(path)
    return file.with_name(fitted_name(f".{file.name}", suffix))


def make_folder(folder: Path) -> None:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_bytes(path: PathLike, content: bytes, *, sync: bool = True) -> None:
    with replacing(path, sync=sync) as scratch:
        scratch.write_bytes(content)


@contextmanager
def writing_text(path: PathLike) -> Iterator[TextIO]:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


@contextmanager
def replacing(path: PathLike, *, private: bool = False, sync: bool = True) -> Iterator[Path]:
    """Yield an empty scratch file that takes the place of `path` if the block succeeds.

    A `private` file can be read by its owner alone. Any other keeps the mode of the old one.
    Without `sync`, it may be empty after a loss of power.
    """
    with writing_to(path):
        if is_stream(path):
            yield Path(path)
            return
        target = _followed(path)
        mode = 0o600 if private else target.stat().st_mode if target.exists() else None
        # The name is always the same, so what a killed run leaves is used up by the next.
        scratch = hidden_beside(path, ".psrvet-part")
        with _claim(scratch, 0o666 if mode is None else 0o600) as file:
            try:
                yield scratch
                if sync:
                    os.fsync(file)
                if mode is not None:
                    with suppress(PermissionError):  # Some file systems have no modes.
                        scratch.chmod(stat.S_IMODE(mode))
                checksum_file(path).unlink(missing_ok=True)
                scratch.replace(target)
            except BaseException:
                scratch.unlink(missing_ok=True)
                raise


@contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Around writes whose failure is to be reported under this name."""
    try:
        yield
    except OutputError:
        raise
    except OSError as error:
        raise cannot_write(path, error) from error


def locked(path: Path, how: str, *, mode: int = 0o666, wait: bool = True) -> FileIO:
    """Open a file, and hold its lock until it is closed. May raise BlockingIOError."""
    while True:
        file = FileIO(path, how, opener=lambda at, flags: os.open(at, flags | os.O_NOFOLLOW, mode))
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise
        except OSError:
            pass  # Some Lustre mounts have no locks.
        if _identity(file.fileno()) == _identity(path):
            return file
        file.close()  # Whoever held it before us has moved or removed it.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under $TMPDIR. One that a killed run left is removed by the next."""
    # Nodes may share the folder and not its locks, so each clears up only after itself.
    prefix = f"psrvet-{blake2b(os.fsencode(os.uname().nodename), digest_size=4).hexdigest()}-"
    for lock in Path(tempfile.gettempdir()).glob(f"{prefix}*/{_IN_USE}"):
        with suppress(OSError):
            if lock.parent.lstat().st_uid == os.getuid():
                locked(lock, "r+b", wait=False).close()
                shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(prefix=prefix) as folder,
        (lock := Path(folder, f"{_IN_USE}.new")).open("wb") as file,
    ):
        # It gets its name only once it is held, so never where there are no locks.
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
            lock.rename(lock.with_name(_IN_USE))
        yield Path(folder)


def cannot_write(path: PathLike, cause: OSError | str) -> OutputError:
    return OutputError(f"{path}: cannot be written ({getattr(cause, 'strerror', None) or cause})")


def _claim(scratch: Path, mode: int) -> FileIO:
    """Make the scratch file and lock it. One that is there already is waited for, or removed."""
    while True:
        with suppress(FileExistsError):
            return locked(scratch, "xb", mode=mode)
        with suppress(FileNotFoundError), locked(scratch, "r+b"):
            scratch.unlink()


def _followed(path: PathLike) -> Path:
    return Path(os.path.realpath(path)) if os.path.islink(path) else Path(path).absolute()


def _identity(file: PathLike | int) -> object:
    """The same for every name of one file."""
    with suppress(OSError, ValueError):
        status = os.stat(file)
        return status.st_dev, status.st_ino
    return None


def _reason_to_keep(path: Path, kind: Kind) -> str:
    """Empty if the file may be replaced."""
    with suppress(PsrvetError, OSError, ValueError):
        if not path.stat().st_size:
            return ""
        if (kept := checksum_file(path)).exists() and kept.read_bytes() != checksum(path):
            return "was edited after psrvet wrote it"
        if kind.recognises(path):
            return ""
    return f"is not {kind.name} as psrvet wrote it there"


def _check_writable(path: str) -> None:
    folder = _followed(path).parent
    if os.path.isdir(path):
        raise UsageError(f"{path}: is a folder; give the name of the file to write")
    if not os.path.basename(path) or not os.path.isdir(folder):
        raise cannot_write(path, "no such folder")
    with writing_to(path), suppress(FileNotFoundError):
        os.stat(path)  # A name that is too long, or a loop of links, fails here.
        if not os.access(path, os.W_OK):
            raise cannot_write(path, "it is read-only")
    if not os.access(folder, os.W_OK):
        raise cannot_write(path, "its folder is read-only")
