"""Tell a fold's format from its first bytes. Names mislead: `.ar` alone means two formats."""

import re
import struct
import zlib

HEAD_BYTES = 8640
GZIP_MAGIC = b"\x1f\x8b"

FORMATS = {
    "pfd": ("PRESTO .pfd", 4096),
    "phcx": ("PHCX", 32),
    "psrfits": ("PSRFITS", 4096),
    "timer": ("Timer", 4096),
    "riptide": ("riptide JSON", 16),
    "npz": ("NumPy .npz", 256),
    "plots": ("diagnostic plot", 64),
}
"""By the module that reads it: each format's title, and the most MiB that a file may have."""

_MAX_PFD_COUNT = 1 << 20
_MAX_PFD_NAME = 1 << 14
_RIPTIDE_KEY = re.compile(rb'"(?:__type__|tsmeta|ducy)"\s*:')
_TIMER_FIELDS = struct.Struct(">112x i 92x i 20x i 12x i 112x i 264x i")


def identify(head: bytes) -> str | None:
    """The key in `FORMATS` of the format that a file with this start claims, if any."""
    if head.startswith(b"SIMPLE  ="):
        return "psrfits"
    if head.startswith(b"PK\x03\x04"):
        name_length = int.from_bytes(head[26:28], "little")
        return "npz" if head[30 : 30 + name_length].endswith(b".npy") else None
    if _is_picture(head):
        return "plots"
    if pfd_byte_order(head):
        return "pfd"
    if b"<phcf" in head[:200]:
        return "phcx"
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and _RIPTIDE_KEY.search(head):
        return "riptide"
    return "timer" if _is_timer(head) else None


def _is_picture(head: bytes) -> bool:
    """Whether it is a PNG, JPEG, GIF, WebP or PGPLOT's PostScript, which may be a plot."""
    if head.startswith(b"%!PS"):
        return b"%%Creator: PGPLOT" in head
    return head.startswith((b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")) or (
        head.startswith(b"RIFF") and head[8:12] == b"WEBP"
    )


def gunzipped_head(head: bytes) -> bytes:
    if not head.startswith(GZIP_MAGIC):
        return head
    try:
        return zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    except zlib.error:
        return b""


def is_our_picture(name: str, head: bytes) -> bool:
    """Whether psrvet drew it. Ours say so in their metadata."""
    return head[:2] != b"%!" and (b"psrvet " in head or ".psrvet." in name.rpartition("/")[2])


def pfd_byte_order(head: bytes) -> str | None:
    """The byte order in which the counts that open a .pfd are sane. It has no magic number."""
    if len(head) < 52:
        return None
    for order in "<>":
        numdms, *counts, name_length = struct.unpack_from(order + "6I 24x I", head)
        if (
            min(counts) >= 1
            and max(numdms, *counts) <= _MAX_PFD_COUNT
            and name_length <= _MAX_PFD_NAME
            and b"\0" not in head[52 : 51 + name_length]
        ):
            return order
    return None


def _is_timer(head: bytes) -> bool:
    if len(head) < _TIMER_FIELDS.size:
        return False
    mjd, *shape, mode, observation_type = _TIMER_FIELDS.unpack_from(head)
    return (
        2000 <= mjd <= 500_000
        and all(0 < count <= 1 << 20 for count in shape)
        and mode in (0, 1, 2, 5, 6)
        and 0 <= observation_type <= 40
    )
