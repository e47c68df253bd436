"""The one guard on the files that we write.

An existing file is replaced only if it is empty, or of the kind that the command writes and not
edited since, or with `--overwrite`; an input never is. Each writer says how its kind is known, and
a command checks all its outputs in one call, before the long work:

    check_outputs((table, SIGNAL_TABLE), (image, PLOTS), inputs=tables, overwrite=overwrite)
    ...
    with writing_text(table) as file:  # Or `write_bytes`, or `replacing` for a scratch path.
        write_signals(signals, file)

The file appears whole or not at all. `cli.options.Overwrite` is the option. An edit is noticed by
a checksum, which `remember` keeps for one file and `files.run_folder` for a folder.
"""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b, file_digest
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
    names: set[str] = set()
    existing: dict[tuple[int, int], tuple[Path, Kind]] = {}
    for path, kind in outputs:
        if path is None or is_stream(path):
            continue
        real, identity = os.path.realpath(path), _identity(path)
        _check_writable(os.fspath(path), real)
        if real in names or identity in existing:
            raise UsageError(f"{path}: is named for two outputs; give each a file of its own")
        names.add(real)
        if identity:
            existing[identity] = Path(path), kind
    for source in filter(None, inputs) if existing else ():
        if (identity := _identity(source)) and identity in existing:
            path = existing[identity][0]
            raise UsageError(f"{path}: is an input, and would be overwritten; use another name")
    for path, kind in () if overwrite else existing.values():
        if cause := _reason_to_keep(path, kind):
            remedy = "use another name, or --overwrite"
            raise UsageError(f"{path}: {cause}, and would be overwritten; {remedy}")


def remember(path: PathLike) -> None:
    """Keep a checksum of what was just written, in a hidden file beside it."""
    if not is_stream(path):
        write_bytes(_checksum_file(path), checksum(Path(path)))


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


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot be made ({error.strerror or error})") from None


def write_bytes(
    path: PathLike, content: bytes, *, private: bool = False, sync: bool = True
) -> None:
    with replacing(path, private=private, sync=sync) as scratch:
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
    try:
        if is_stream(path):
            yield Path(path)
            return
        target = Path(os.path.realpath(path))
        mode = 0o600 if private else target.stat().st_mode if target.exists() else None
        # The name is always the same, so what a killed run leaves is used up by the next.
        scratch = target.with_name(fitted_name(f".{target.name}", ".psrvet-part"))
        descriptor = _claim(scratch, 0o666 if mode is None else 0o600)
        try:
            yield scratch
            if sync:
                os.fsync(descriptor)
            if mode is not None:
                with suppress(PermissionError):  # Some file systems have no modes.
                    scratch.chmod(stat.S_IMODE(mode))
            _checksum_file(target).unlink(missing_ok=True)
            scratch.replace(target)
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise
        finally:
            os.close(descriptor)
    except OutputError:
        raise
    except OSError as error:
        raise cannot_write(path, error) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under $TMPDIR. One that a killed run left is removed by the next."""
    # Nodes may share the folder and not its locks, so each clears up only after itself.
    prefix = f"psrvet-{blake2b(os.fsencode(os.uname().nodename), digest_size=4).hexdigest()}-"
    for lock in Path(tempfile.gettempdir()).glob(f"{prefix}*/{_IN_USE}"):
        with suppress(OSError):
            if lock.parent.lstat().st_uid == os.getuid():
                with lock.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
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


def _claim(scratch: Path, mode: int) -> int:
    """Make the scratch file and lock it. One that is there already is waited for, or removed."""
    while True:
        is_new = not os.path.lexists(scratch)
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_CREAT | (os.O_EXCL if is_new else 0)
        try:
            descriptor = os.open(scratch, flags, mode)
        except FileExistsError:
            continue
        with suppress(OSError):  # Some Lustre mounts have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if _identity(descriptor) == _identity(scratch):
            if is_new:
                return descriptor
            scratch.unlink()
        os.close(descriptor)


def _identity(file: PathLike | int) -> tuple[int, int] | None:
    """The same for every name of one file."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _checksum_file(path: PathLike) -> Path:
    real = Path(os.path.realpath(path))
    return real.with_name(fitted_name(f".{real.name}", ".sha256"))


def _reason_to_keep(path: Path, kind: Kind) -> str:
    """Empty if the file may be replaced. Without a checksum, only its kind is checked."""
    with suppress(PsrvetError, OSError, ValueError):
        if not path.stat().st_size:
            return ""
        if (kept := _checksum_file(path)).exists() and kept.read_bytes() != checksum(path):
            return "was edited after psrvet wrote it"
        if kind.recognises(path):
            return ""
    return f"is not {kind.name} as psrvet wrote it"


def _check_writable(path: str, real: str) -> None:
    folder = os.path.dirname(real)
    try:
        if stat.S_ISDIR(os.stat(path).st_mode):
            raise UsageError(f"{path}: is a folder; give the name of the file to write")
    except FileNotFoundError:
        if not os.path.basename(path) or not os.path.isdir(folder):
            raise cannot_write(path, "no such folder") from None
    except OSError as error:
        raise cannot_write(path, error) from None
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise cannot_write(path, "it is read-only")
    if not os.access(folder, os.W_OK):
        raise cannot_write(path, "its folder is read-only")
