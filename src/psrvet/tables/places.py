"""Finding a table's folds again, from any working directory and after a move."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from psrvet.files.locations import MEMBER_SEPARATOR

_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


class Locations(Sequence[str]):
    """Each is looked for when asked: under its base, then `beside` its table, and then here."""

    def __init__(self, paths: Sequence[str], bases: Sequence[str], beside: np.ndarray) -> None:
        self._paths, self._bases, self._beside, self._here = paths, bases, beside, os.getcwd()
        self._roots: dict[tuple[str, str, str], str] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        path, base, beside = (
            self._paths[row].removeprefix("./"),
            self._bases[row],
            self._beside[row],
        )
        if "\\x" in path + base and not os.path.lexists(os.path.join(base, path)):
            path, base = _with_bytes(path), _with_bytes(base)
        if path.startswith(os.sep):
            return path
        file = path.partition(MEMBER_SEPARATOR)[0]
        # One file that is found settles it for its folder.
        key = (base, beside, file.rpartition(os.sep)[0])
        for root in () if key in self._roots else dict.fromkeys((base, beside, self._here)):
            if any(os.path.lexists(os.path.join(root, name)) for name in {file, path}):
                self._roots[key] = root
                break
        return os.path.join(self._roots.get(key, base), path)


def _with_bytes(text: str) -> str:
    return _ESCAPED_BYTE.sub(lambda byte: os.fsdecode(bytes.fromhex(byte[1])), text)
