"""The scripts that fold signals in the raw data of their beams, with the files that they read."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path, PurePath
from string import Formatter

from psrvet.errors import UsageError
from psrvet.observing.commands import Refold, dspsr, prepfold, psrfold_fil
from psrvet.observing.par_files import refold_par
from psrvet.sifting.naming import unique

_FIELDS = {"beam": "", "mjd": 0.0, "date": date.min, "folder": "", "parent": "", "stem": ""}
"""What a pattern may hold, with a value of each one's type."""

_SCRIPT = """\
#!/bin/sh
# psrvet: folds the signals in the beam of {path!a}
# The data must start {start}.
# Usage: sh {stem}.sh prepfold|dspsr|psrfold_fil [OPTION...]{usage}
set -e
here=$(dirname -- "$0")
program=${{1:{default}}}
[ $# = 0 ] || shift
case $program in
{cases}*)
    echo "$0: has no command for $program" >&2
    exit 2
    ;;
esac
"""


class Scripts:
    """`raw` and `mask` are patterns for the names of a beam's raw data and of its rfifind mask."""

    def __init__(self, raw: str | None = None, mask: str | None = None) -> None:
        self._raw, self._mask = _checked("--raw", raw), _checked("--mask", mask)

    def files(self, refolds: Iterable[Refold]) -> dict[str, str]:
        """The text of each file, by its path within the folder. Each fold is given its `stem`."""
        beams = defaultdict(list)
        for each in refolds:
            beams[each.beam.raw_data, f"{each.observation.start:.4f}"].append(each)
        texts: dict[str, str] = {}
        stems = file_stems(_beam_name(own[0]) for own in beams.values())
        for stem, own in zip(stems, beams.values(), strict=True):
            texts.update(self._beam_files(stem, own))
        return texts

    def _beam_files(self, stem: str, refolds: list[Refold]) -> Iterator[tuple[str, str]]:
        for each in refolds:
            each.stem, seen = stem, each.observation
            if not (each.par or seen.steady_period) and (text := refold_par(seen)):
                each.par = f"beams/{each.name}_{stem}.refold.par"
                yield each.par, text
        first, seen = refolds[0], refolds[0].observation
        raw, mask = _filled(self._raw, first, " "), _filled(self._mask, first, " -mask ")
        pulsarx, candidates = psrfold_fil(refolds)
        if candidates:
            pulsarx[-1] += ' "$@"' + (raw and f" -f{raw}")
            yield f"beams/{stem}.cands", candidates
        commands = {
            "prepfold": [f'{line}{mask} "$@"{raw}' for each in refolds for line in prepfold(each)],
            "dspsr": [f'{line} "$@"{raw}' for each in refolds for line in dspsr(each)],
            "psrfold_fil": pulsarx,
        }
        cases = ([f"{program})", *lines, ";;\n"] for program, lines in commands.items() if lines)
        start = f"at MJD {seen.start:.8f}" if seen.has_date else "where that fold's did"
        text = _SCRIPT.format(
            path=first.beam.path,  # Its escapes leave no line break to end the comment.
            start=start + (f"; the spin holds for {seen.duration:.0f} s" if seen.duration else ""),
            stem=stem,
            usage="" if raw else " RAW_FILE...",
            default="-prepfold" if raw else "?give the program and the raw data",
            cases="".join(map("\n    ".join, cases)),
        )
        yield first.script, text


def file_stems(names: Iterable[str]) -> list[str]:
    """They are safe in any file system and shell, and differ."""
    return unique(re.sub(r"[^\w.+~-]+|^[.~-]", "_", name, flags=re.ASCII)[:100] for name in names)


def _beam_name(refold: Refold) -> str:
    beam = refold.beam
    place = f"{beam.ra:.4f}{beam.dec:+.4f}" if beam.position else PurePath(beam.path).parent.name
    when = f"{refold.observation.start:.4f}" if beam.has_date else "undated"
    return f"{when}_{(beam.beam or place or 'beam')[:60]}"


def _checked(option: str, pattern: str | None) -> str:
    """A script may be run from any folder, so the pattern is made absolute."""
    if not pattern:
        return ""
    with suppress(ValueError, LookupError, RuntimeError):
        if all(field is None or field in _FIELDS for _, field, *_ in Formatter().parse(pattern)):
            pattern.format_map(_FIELDS)
            here = str(Path.cwd()).replace("{", "{{").replace("}", "}}")
            return str(here / Path(pattern).expanduser())
    names = ", ".join(f"{{{field}}}" for field in _FIELDS)
    raise UsageError(f"{option} {pattern}: is not a pattern; it may hold * and {names}")


def _filled(pattern: str, refold: Refold, before: str) -> str:
    """As a word of the shell, in which only the pattern's own * and ? are wild."""
    if not pattern:
        return ""
    beam, mjd = refold.beam, refold.observation.start
    path = PurePath(beam.location or beam.path)
    values: dict[str, object] = {"beam": beam.beam, "stem": path.stem}
    values |= {"folder": path.parent.name, "parent": path.parent.parent.name}
    if beam.has_date:
        values |= {"mjd": mjd, "date": date(1858, 11, 17) + timedelta(math.floor(mjd))}
    try:
        known = {field: value for field, value in values.items() if value}
        pieces = [piece.format_map(known) for piece in re.split(r"([*?])", pattern)]
    except KeyError as error:
        raise UsageError(f"{beam.path}: has no {error.args[0]} for the pattern {pattern}") from None
    pieces[::2] = [piece and shlex.quote(piece) for piece in pieces[::2]]
    return before + "".join(pieces)
