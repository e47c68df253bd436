"""Follow-up folders of version 0.2.0, which have no checksums."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from psrvet.observing.entries import PAGE, SHORTLIST
from psrvet.tables.followups import Shortlist
from psrvet.tables.writing import is_as_written

_N = r"-?[\d.]+(e[+-]\d+)?"
_PLACE = r"PSRJ    \S+\nRAJ     [\d:.]{13}\nDECJ    -?[\d:.]{13}\nF0      [\d.]{13,}\n"
_EPOCH = rf"PEPOCH  \d+\.\d{{10}}\n(DM      {_N}\n)?UNITS   TDB\n"
_COMMAND = (
    rf"prepfold( -topo)?( -(p|pd|pdd|dm) {_N})+( -nosearch)? -noxwin -o \S+"
    rf"|dspsr (-E \S+|-c {_N}( -D {_N})?) -L {_N} -A -O \S+"
    rf"|psrfold_fil --candfile \S+( --pepoch {_N})? -o \S+"
)
_LAYOUTS = {
    "*.observe.par": rf"# psrvet followup: to observe again\. Search these ranges:\n"
    rf"# period {_N} to {_N} s at the barycentre\n#   \(and .*\)\n# acceleration .* zero\n"
    rf"#   \(.*\)\n(# DM {_N} to {_N}\n)?# The position .* a beam\.\n{_PLACE}{_EPOCH}",
    "*.refold.par": r"# psrvet followup: .* no other\.\n# F1 and F2 .*\.\n# The .* keep it\.\n"
    rf"{_PLACE}F1      {_N}\nF2      {_N}\n{_EPOCH}",
    "beams/*.cands": r"#id dm acc F0 F1( F2)? S/N\n# psrvet followup: .*(\d|data)\n"
    rf"(# \d+ is \S+\n)+(\d+( {_N}){{5,6}}\n)+",
    "beams/*.sh": r"#!/bin/sh\n# psrvet followup: .*['\"]\n# The data .*\.\n# Usage: .*\.\.\.\n"
    r"set -e\nhere=.*\)\nprogram=.*\}\nshift\ncase \$program in\n"
    rf'(\w+\)\n(    ({_COMMAND}) "\$@"\n)+    ;;\n)+\*\)\n.*>&2\n    exit 2\n    ;;\nesac\n',
    PAGE: r"(?s)<!doctype html>\n.*<title>psrvet shortlist</title>.*</html>\n?",
}


def unedited_files(folder: Path) -> Iterator[Path]:
    """Those that still have the layout that they were written with."""
    for pattern, layout in _LAYOUTS.items():
        for path in filter(Path.is_file, folder.glob(pattern)):
            if re.fullmatch(layout, path.read_text(errors="replace")):
                yield path
    with suppress(OSError, ValueError):
        if is_as_written(Shortlist, folder / SHORTLIST):
            yield folder / SHORTLIST
