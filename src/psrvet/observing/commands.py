"""The folding programs' inputs for one beam. Each program has its own frame and epoch."""

import math
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC
from psrvet.observing.observations import HARMLESS_DRIFT, Fold, Observation
from psrvet.observing.par_files import MARK
from psrvet.physics.spin import Spin

_SUBINTEGRATIONS = 64
_SCRIPT = """\
#!/bin/sh
{mark}: refolds the signals in the beam of {fold}
# {data}
# Usage: sh {name}.sh prepfold|dspsr|psrfold_fil [OPTION...] RAW_FILE...
set -e
here=$(dirname -- "$0")
program=${{1:?give prepfold, dspsr or psrfold_fil, and then the raw data}}
shift
case $program in
{cases}
*)
    echo "$0: has no command for $program" >&2
    exit 2
    ;;
esac
"""


class Refold(NamedTuple):
    """One signal in one beam."""

    name: str
    observation: Observation
    fold: Fold
    par: str | None
    """The name of its ephemeris, in the folder above."""


def pulsarx_spin(observation: Observation) -> Spin | None:
    """PulsarX folds at the telescope, and needs a DM."""
    return observation.topocentric if math.isfinite(observation.dm) else None


def dspsr_period(observation: Observation) -> float | None:
    """Without an ephemeris dspsr folds at one period, which loses a pulse whose track bends."""
    spin = observation.topocentric
    return 1 / spin.f0 if spin and observation.curve(spin) < HARMLESS_DRIFT else None


def candidate_file(refolds: Sequence[Refold]) -> str | None:
    """PulsarX's `--candfile`. None if no signal can be given to it."""
    epoch, lines = _pulsarx_lines(refolds)
    if not lines:
        return None
    with_f2 = any(
        refold.observation.curve(spin._replace(f1=0)) > HARMLESS_DRIFT / 10
        for refold, spin in lines
    )
    when = "the middle of the data" if epoch is None else f"--pepoch {epoch:.10f}"
    text = [f"#id dm acc F0 F1{' F2' * with_f2} S/N", f"{MARK}: topocentric, at {when}"]
    text += [f"# {number} is {refold.name}" for number, (refold, _) in enumerate(lines, 1)]
    for number, (refold, spin) in enumerate(lines, 1):
        # PulsarX adds the acceleration to F1, so only one of them may be given.
        spins = f"0 {spin.f0:.15g} {spin.f1:.9e}" + f" {spin.f2:.6e}" * with_f2
        snr = refold.fold.snr if math.isfinite(refold.fold.snr) else 0
        text.append(f"{number} {refold.observation.dm:.7g} {spins} {snr:.2f}")
    return "\n".join([*text, ""])


def script(name: str, refolds: Sequence[Refold]) -> str:
    """A shell script that runs one of the programs on the raw data, which no table names."""
    epoch, lines = _pulsarx_lines(refolds)
    pepoch = [] if epoch is None else ["--pepoch", f"{epoch:.10f}"]
    pulsarx = (
        f"psrfold_fil --candfile {_beside(f'{name}.cands')} {shlex.join([*pepoch, '-o', name])}"
    )
    commands = {
        "prepfold": [line for refold in refolds for line in _prepfold(refold, name)],
        "dspsr": [line for refold in refolds if (line := _dspsr(refold, name))],
        "psrfold_fil": [pulsarx] if lines else [],
    }
    cases = [
        "\n".join([f"{program})", *(f'    {line} "$@"' for line in each), "    ;;"])
        for program, each in commands.items()
        if each
    ]
    first = refolds[0]
    data = "The data must start where that fold's did"
    if first.fold.has_date:
        data += f", at MJD {first.fold.mjd:.8f}"
    if first.observation.duration:
        data += f"; the spin holds for {first.observation.duration:.0f} s"
    # ascii() leaves no line break in a file's name to end the comment.
    fold = ascii(first.fold.path)
    return _SCRIPT.format(mark=MARK, fold=fold, data=f"{data}.", name=name, cases="\n".join(cases))


def _pulsarx_lines(refolds: Sequence[Refold]) -> tuple[float | None, list[tuple[Refold, Spin]]]:
    """The lines of one file share an epoch, though their folds may differ a little in length."""
    lines = [(each, spin) for each in refolds if (spin := pulsarx_spin(each.observation))]
    if not lines or not all(refold.observation.fold.has_date for refold, _ in lines):
        return None, lines
    epoch = lines[0][1].epoch
    return epoch, [(each, spin.after((epoch - spin.epoch) * SECONDS_A_DAY)) for each, spin in lines]


def _prepfold(refold: Refold, beam: str) -> Iterator[str]:
    """Its period holds at the start, and is barycentric without -topo."""
    observation = refold.observation
    period, pdot, pddot = observation.folded.after(-observation.duration / 2).periods()
    words = ["-p", f"{period:.15g}", "-pd", f"{pdot:.9e}"]
    words += ["-pdd", f"{pddot:.6e}"] if pddot else []
    words += ["-dm", f"{observation.dm:.7g}"] if math.isfinite(observation.dm) else []
    words += ["-nosearch"] if observation.is_exact else []
    for frame in [observation.frame] if observation.frame else [TOPOCENTRIC, BARYCENTRIC]:
        topo = ["-topo"] if frame == TOPOCENTRIC else []
        output = f"{refold.name}_{beam}" + ("" if observation.frame else f"_{frame}")
        yield shlex.join(["prepfold", *topo, *words, "-noxwin", "-o", output])


def _dspsr(refold: Refold, beam: str) -> str | None:
    observation = refold.observation
    if refold.par:
        spin = f"-E {_beside(f'../{refold.par}')}"
    elif period := dspsr_period(observation):
        dm = ["-D", f"{observation.dm:.7g}"] if math.isfinite(observation.dm) else []
        spin = shlex.join(["-c", f"{period:.15g}", *dm])
    else:
        return None
    seconds = max(observation.duration / _SUBINTEGRATIONS or 10, 1, 4 / observation.folded.f0)
    return f"dspsr {spin} " + shlex.join(
        ["-L", f"{seconds:.3g}", "-A", "-O", f"{refold.name}_{beam}"]
    )


def _beside(name: str) -> str:
    return f'"$here"/{shlex.quote(name)}'
