"""What a file's name suggests that it is."""

import re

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
