"""Plain images of the two panels: picture files of any size, and stacks of them as arrays."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from psrvet.candidate import Candidate
from psrvet.errors import ReadError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".pgm")
MAX_PIXELS = 50_000_000

# A larger image is averaged down to this, so that enlarged cells do not pass for fine detail.
_LARGEST_SIDE = 64
_FAULTS = (
    OSError, EOFError, ValueError, LookupError, SyntaxError, zipfile.BadZipFile, zlib.error,
    Image.DecompressionBombError,
)  # fmt: skip


class Source(NamedTuple):
    """The files of one candidate, or of a stack of them. An `.npz` may be named for both plots."""

    subints: str | None
    subbands: str | None

    @property
    def name(self) -> str:
        return self.subints or self.subbands or ""

    def length(self) -> int:
        lengths = {prod(_shape(path, plot)[:-2]) for plot, path in self._asdict().items() if path}
        if len(lengths) > 1:
            raise ReadError(self.name, "has different numbers of sub-int and sub-band images")
        return lengths.pop()

    def candidates(self, *, dark_pulses: bool = False) -> Iterator[Candidate]:
        """Each pair of images as a fold. One is read at a time."""
        stacks = [_images(path, plot) for plot, path in self._asdict().items() if path]
        for images in zip(*stacks, strict=True):
            panels = [-image if dark_pulses else image for image in images]
            with _reading(self.name):
                fold = fold_of_panels(panels[0], panels[-1] if self.subbands else None)
            yield fold


def fold_of_panels(subints: np.ndarray, subbands: np.ndarray | None = None) -> Candidate:
    """A fold with a nominal period and band."""
    freqs = None if subbands is None else 1000.0 + np.arange(len(subbands))
    return Candidate(subints=subints, subbands=subbands, freqs=freqs, period=1.0)


def is_image_file(path: str) -> bool:
    return path.lower().endswith((*PICTURE_SUFFIXES, ".npy")) or is_stack(path)


def is_stack(path: str) -> bool:
    """Whether this is an `.npz` of many images, and not of one candidate."""
    for plot in Source._fields if path.lower().endswith(".npz") else ():
        with suppress(ReadError):
            return len(_shape(path, plot)) > 2
    return False


def stack_source(path: str) -> Source:
    with _reading(path), np.load(path) as stack:
        return Source(*(path if plot in stack else None for plot in Source._fields))


def stack_column(path: str, name: str, length: int) -> np.ndarray | None:
    """An `.npz` stack's array with one value for each image, such as its labels."""
    with _reading(path), np.load(path) as stack:
        values = stack[name].reshape(-1) if name in stack else None
    if values is not None and len(values) != length:
        raise ReadError(path, f"has {len(values)} {name} for {length} images")
    return values


def pulses_are_dark(pulsars: Iterable[Candidate]) -> bool:
    """Whether images of pulsars are ink on white, as PRESTO draws them: a pulse fills little of
    the turn, so it skews the profile its own way."""
    skews = [np.mean((fold.profile - fold.profile.mean()) ** 3) for fold in islice(pulsars, 200)]
    return bool(np.sign(skews).sum() < 0)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except ReadError:
        raise
    except _FAULTS as error:
        cause = getattr(error, "strerror", None) or error
        raise ReadError(path, f"not a readable image or stack ({cause})") from None


def _shape(path: str, plot: str) -> tuple[int, ...]:
    """Of an array. A picture is not opened, and has none."""
    if path.lower().endswith(PICTURE_SUFFIXES):
        return ()
    with _array(path, plot) as (_, shape, _, _):
        return shape


@contextmanager
def _array(path: str, plot: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype]]:
    """A stream at an array's first value, its shape, whether in Fortran order, and its type."""
    with _reading(path), ExitStack() as opened:
        if path.lower().endswith(".npz"):
            archive = opened.enter_context(zipfile.ZipFile(path))
            stream = opened.enter_context(archive.open(f"{plot}.npy"))
        else:
            stream = opened.enter_context(Path(path).open("rb"))
        first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
        # Keras and torch users keep an axis for the one colour.
        if len(shape) == 4 and 1 in (shape[1], shape[3]):
            shape = shape[:3] if shape[3] == 1 else (shape[0], *shape[2:])
        if len(shape) not in (2, 3) or dtype.kind not in "fiu":
            raise ReadError(path, f"must hold images x rows x phase bins, not {dtype} {shape}")
        if prod(shape[-2:]) > MAX_PIXELS:
            raise ReadError(path, f"has images of more than {MAX_PIXELS:,} pixels")
        yield stream, shape, fortran_order, dtype


def _images(path: str, plot: str) -> Iterator[np.ndarray]:
    """Panels with the start of the observation, or the lowest frequency, in the first row."""
    if path.lower().endswith(PICTURE_SUFFIXES):
        with _reading(path), Image.open(path) as picture:
            if prod(picture.size) > MAX_PIXELS:
                raise ReadError(path, f"has more than {MAX_PIXELS:,} pixels")
            grey = _shrunk(picture.convert("F"))[::-1]
        yield grey
        return
    with _array(path, plot) as (stream, shape, fortran_order, dtype):
        if fortran_order:
            # Its images are interleaved, so it cannot be read one at a time.
            whole = np.frombuffer(stream.read(), dtype).reshape(shape, order="F")
            images: Iterable[np.ndarray] = whole.reshape(-1, *shape[-2:])
        else:
            size = prod(shape[-2:]) * dtype.itemsize
            images = (np.frombuffer(stream.read(size), dtype) for _ in range(prod(shape[:-2])))
        for image in images:
            panel = Candidate(subints=image.reshape(shape[-2:]), period=1.0).subints
            yield _shrunk(Image.fromarray((panel - panel[:, :1]).astype(np.float32)))


def _shrunk(picture: Image.Image) -> np.ndarray:
    width, height = (min(side, _LARGEST_SIDE) for side in picture.size)
    return np.asarray(picture.resize((width, height), Image.Resampling.BOX))
