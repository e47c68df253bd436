"""Which of the files in a folder or an archive are candidates.

Content decides whether a file is scored. Its name decides only whether a failure is reported.
"""

import re
import zlib
from collections.abc import Callable

from psrvet.errors import ReadError
from psrvet.formats.signatures import GZIP_MAGIC, HEAD_BYTES, identify, is_picture

_CANDIDATE = (".pfd", ".phcx", ".ar", ".ar2", ".fits", ".psrfits", ".rf", ".sf", ".npz")
# Only gzip can be read, but a fold that is packed otherwise must not go unreported.
_CANDIDATE_OR_PACKED = tuple(
    suffix + packing for packing in ("", ".gz", ".bz2", ".xz", ".zst") for suffix in _CANDIDATE
)
_RIPTIDE = re.compile(r"candidate_\d+\.json(\.gz)?")
_SIDECAR = (
    ".bestprof", ".polycos", ".px", ".cands", ".cand", ".inf", ".par", ".fil", ".dat", ".fft",
    ".png", ".ps", ".eps", ".pdf", ".jpg", ".gif", ".html", ".csv", ".arff", ".txt", ".log", ".md",
    ".psrvet", ".zip",
)  # fmt: skip
_PICTURE = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".ps", ".eps")
PLOT_FOLDERS = ("plots", "plot", "png", "pngs", "images", "figures")
_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tbz2", ".tar.xz", ".txz", ".tar.zst")


def named_like_candidate(name: str) -> bool:
    return name.lower().endswith(_CANDIDATE_OR_PACKED) or bool(_RIPTIDE.fullmatch(name))


def named_like_sidecar(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_SIDECAR)


def named_like_picture(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_PICTURE)


def may_be_a_plot(name: str, head: bytes) -> bool:
    """A picture, or a file that is named like one but holds nothing that we know."""
    start = _gunzipped(head)
    if is_picture(start):
        return is_foreign_picture(name, start)
    return named_like_picture(name) and identify(start) is None


def is_foreign_picture(name: str, head: bytes) -> bool:
    """Whether a file is a picture that psrvet did not draw. Ours name it in their metadata."""
    head = _gunzipped(head[:HEAD_BYTES])
    if not is_picture(head):
        return False
    return head[:2] == b"%!" or not (b"psrvet " in head or ".psrvet." in name.rpartition("/")[2])


def named_like_tar(name: str) -> bool:
    return name.lower().endswith(_TAR)


def as_folder(name: str) -> str:
    """An archive's name without its suffix."""
    suffix = next((suffix for suffix in _TAR if name.lower().endswith(suffix)), "")
    return name[: len(name) - len(suffix)]


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__MACOSX"


def is_hidden_member(name: str) -> bool:
    return any(map(is_hidden, name.split("/")))


def starts_like_tar(head: bytes) -> bool:
    return _gunzipped(head)[257:262] == b"ustar"


def deserves_a_row(name: str, hidden: bool, head: bytes, read: Callable[[], object]) -> bool:
    """Whether a file that is hidden, or not named like a candidate, gets a score or an error.

    `head` is the file's start. `read` parses all of it, and is called only in case of doubt.
    """
    if identify(_gunzipped(head)) is None:
        return False
    if hidden or named_like_sidecar(name):
        try:
            read()
        except ReadError:
            return False
    return True


def _gunzipped(head: bytes) -> bytes:
    if not head.startswith(GZIP_MAGIC):
        return head
    try:
        return zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    except zlib.error:
        return b""
