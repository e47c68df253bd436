"""The scripts that fold signals in the raw data of their beams, with the files that they read."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count
from pathlib import Path, PurePath
from string import Formatter

from psrvet.errors import UsageError
from psrvet.observing.commands import Refold, candidate_file, dspsr, prepfold, psrfold_fil
from psrvet.observing.observations import Fold, Observation
from psrvet.observing.par_files import MARK, refold_par

BEAMS = "beams"
PATTERN_FIELDS = ("beam", "mjd", "date", "folder", "parent", "stem")

_SCRIPT = """\
#!/bin/sh
{mark}: refolds the signals in the beam of {fold}
# {data}.
# Usage: sh {name}.sh prepfold|dspsr|psrfold_fil [OPTION...]{usage}
set -e
here=$(dirname -- "$0")
program=${{1:{default}}}
[ $# = 0 ] || shift
case $program in
{cases}
*)
    echo "$0: has no command for $program" >&2
    exit 2
    ;;
esac
"""


class Scripts:
    """Collects the folds to make, and gives each beam's script and PulsarX candidate file.

    `raw` and `mask` are patterns for the names of a beam's raw data and of its rfifind mask.
    """

    def __init__(self, raw: str | None = None, mask: str | None = None) -> None:
        self._raw, self._mask = _checked("--raw", raw), _checked("--mask", mask)
        self._beams: dict[tuple, tuple[str, list[Refold]]] = {}
        self._pars: dict[str, str] = {}
        self._names = Names()

    def add(
        self,
        name: str,
        observation: Observation,
        beam: Fold | None = None,
        *,
        par: str | None = None,
        search: bool = False,
        part: tuple[float, float] = (0, 1),
    ) -> str:
        """Fold at the observation's spin in its own beam, or in another. Returns the script's path.

        `par` is an ephemeris in the folder, for dspsr. `part` is a piece of the raw data, as
        fractions of them.
        """
        beam = beam or observation.fold
        key = (*beam_key(beam), f"{observation.start:.4f}", part)
        if key not in self._beams:
            self._beams[key] = self._names.new(_beam_name(beam, observation.start)), []
        script, refolds = self._beams[key]
        if not (par or observation.steady_period) and (text := refold_par(observation)):
            par = f"{BEAMS}/{self._names.new(f'{name}_{script}')}.refold.par"
            self._pars[par] = text
        search = search or not observation.is_exact
        refolds.append(Refold(name, observation, beam, par, search, part))
        return f"{BEAMS}/{script}.sh"

    def texts(self) -> dict[str, str]:
        """Each file's text, by its path within the folder."""
        texts = dict(self._pars)
        for name, refolds in self._beams.values():
            texts[f"{BEAMS}/{name}.sh"] = self._script(name, refolds)
            if text := candidate_file(refolds):
                texts[f"{BEAMS}/{name}.cands"] = text
        return texts

    def _script(self, name: str, refolds: Sequence[Refold]) -> str:
        first = refolds[0]
        raw = _filled(self._raw, first, " ")
        mask = _filled(self._mask, first, " -mask ")
        commands = {
            "prepfold": [
                f'{line}{mask} "$@"{raw}' for each in refolds for line in prepfold(each, name)
            ],
            "dspsr": [f'{line} "$@"{raw}' for each in refolds for line in dspsr(each, name)],
            "psrfold_fil": psrfold_fil(refolds, name, '"$@"' + (raw and f" -f{raw}")),
        }
        cases = [
            "\n    ".join([f"{program})", *lines, ";;"])
            for program, lines in commands.items()
            if lines
        ]
        data = "The data must start where that fold's did"
        if first.beam.has_date:
            data = f"The data must start at MJD {first.observation.start:.8f}"
        if first.observation.duration:
            data += f"; the spin holds for {first.observation.duration:.0f} s"
        return _SCRIPT.format(
            mark=MARK,
            fold=ascii(first.beam.path),  # It leaves no line break to end the comment.
            data=data,
            name=name,
            usage="" if raw else " RAW_FILE...",
            default="-prepfold"
            if raw
            else "?give prepfold, dspsr or psrfold_fil, and the raw data",
            cases="\n".join(cases),
        )


class Names:
    """Names that differ even on a file system that ignores case."""

    def __init__(self) -> None:
        self._uses: dict[str, Iterator[int]] = {}

    def new(self, name: str) -> str:
        name = re.sub(r"[^\w.+~-]+|^[.~-]", "_", name, flags=re.ASCII)[:100]
        number = next(self._uses.setdefault(name.casefold(), count(1)))
        return name if number == 1 else self.new(f"{name[:90]}~{number}")


def beam_key(fold: Fold) -> tuple[str, ...]:
    """The same for the folds of one beam of one observation, and so of one file of raw data."""
    if fold.position and fold.has_date:
        return str(fold.pointing), fold.beam, f"{fold.ra:.4f}", f"{fold.dec:.4f}"
    return str(fold.pointing), fold.beam, fold.path.rpartition("/")[0]


def _beam_name(fold: Fold, start: float) -> str:
    place = f"{fold.ra:.4f}{fold.dec:+.4f}" if fold.position else PurePath(fold.path).parent.name
    when = f"{start:.4f}" if fold.has_date else "undated"
    return f"{when}_{(fold.beam or place or 'beam')[:60]}"


def _checked(option: str, pattern: str | None) -> str:
    """A script may be run from any folder, so the pattern is made absolute."""
    if not pattern:
        return ""
    try:
        fields = {field for _, field, *_ in Formatter().parse(pattern)}
        if fields <= {None, *PATTERN_FIELDS}:
            pattern.format(**dict.fromkeys(PATTERN_FIELDS, "") | {"mjd": 0.0, "date": date.min})
            here = str(Path.cwd()).replace("{", "{{").replace("}", "}}")
            return str(here / Path(pattern).expanduser())
    except (ValueError, LookupError, RuntimeError):
        pass
    names = ", ".join(f"{{{field}}}" for field in PATTERN_FIELDS)
    raise UsageError(f"{option} {pattern}: is not a pattern; it may hold * and {names}")


def _filled(pattern: str, refold: Refold, before: str) -> str:
    """As a word of the shell, in which only the pattern's own * and ? are wild."""
    if not pattern:
        return ""
    beam, path = refold.beam, PurePath(refold.beam.location or refold.beam.path)
    values: dict[str, object] = {
        "beam": beam.beam,
        "folder": path.parent.name,
        "parent": path.parent.parent.name,
        "stem": path.stem,
    }
    if beam.has_date:
        mjd = refold.observation.start
        values |= {"mjd": mjd, "date": date(1858, 11, 17) + timedelta(math.floor(mjd))}
    try:
        known = {field: value for field, value in values.items() if value}
        pieces = [piece.format(**known) for piece in re.split(r"([*?])", pattern)]
    except KeyError as error:
        raise UsageError(f"{beam.path}: has no {error.args[0]} for the pattern {pattern}") from None
    pieces[::2] = [piece and shlex.quote(piece) for piece in pieces[::2]]
    return before + "".join(pieces)
