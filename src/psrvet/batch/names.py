"""Which of the files in a folder or an archive are candidates.

Content decides whether a file is scored. Its name decides only whether a failure is reported.
"""

import re
from collections.abc import Callable

from psrvet.errors import ReadError, UnknownFormatError

_CANDIDATE = (".pfd", ".phcx", ".ar", ".ar2", ".fits", ".psrfits", ".rf", ".sf", ".npz")
_RIPTIDE = re.compile(r"candidate_\d+\.json(\.gz)?")
_SIDECAR = (
    ".bestprof", ".polycos", ".px", ".cands", ".cand", ".inf", ".par", ".fil", ".dat", ".fft",
    ".png", ".ps", ".eps", ".pdf", ".jpg", ".gif", ".html", ".csv", ".arff", ".txt", ".log", ".md",
    ".psrvet", ".zip",
)  # fmt: skip
_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")


def named_like_candidate(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_CANDIDATE) or bool(_RIPTIDE.fullmatch(name))


def named_like_sidecar(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_SIDECAR)


def named_like_tar(name: str) -> bool:
    return name.lower().endswith(_TAR)


def deserves_a_row(name: str, hidden: bool, read: Callable[[], object]) -> bool:
    """Whether a file that nobody asked for by name gets a score or an error.

    `read` parses the file, and is called only if the name leaves a doubt.
    """
    if not hidden and named_like_candidate(name):
        return True
    try:
        read()
    except UnknownFormatError:
        return False
    except ReadError:
        return not (hidden or named_like_sidecar(name))
    return True
