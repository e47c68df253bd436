"""The folding programs' commands. Each program has its own frame and epoch."""

import math
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC
from psrvet.observing.observations import HARMLESS_DRIFT, Fold, Observation
from psrvet.observing.par_files import MARK
from psrvet.physics.spin import Spin

_SUBINTEGRATIONS, _FEWEST_TURNS = 64, 4
_BINS_IN_PULSE = 4
_NARROW_PULSE = 0.03
"""Turns, for a period of 1 s. Pulses narrow as the square root of the period."""
_SHORTEST_BIN = 6e-5
"""Seconds: about the shortest sample of a search."""
_FEWEST_BINS, _USUAL_BINS, _MOST_BINS = 16, 64, 1024
_WIDEST_SEARCH = 8
"""Turns. prepfold's time grows as the square of this."""


class Refold(NamedTuple):
    """One signal in one beam."""

    name: str
    observation: Observation
    beam: Fold
    par: str | None
    """The path of its ephemeris, from the folder above the script's."""
    search: bool
    part: tuple[float, float]

    @property
    def bins(self) -> int:
        """A power of two that resolves the pulse, as far as the samples allow."""
        fold, period = self.observation.fold, 1 / self.observation.folded.f0
        # A fold of too few bins shows the pulse wider than it is.
        duty = _NARROW_PULSE / math.sqrt(period)
        if fold.duty > 0:
            duty = min(duty, fold.duty * fold.ratio)
        wanted = min(max(_BINS_IN_PULSE / duty, _USUAL_BINS), _MOST_BINS)
        most = max(period / _SHORTEST_BIN, _FEWEST_BINS)
        return 2 ** min(math.ceil(math.log2(wanted)), math.floor(math.log2(most)))

    @property
    def seconds(self) -> float:
        """The length of a sub-integration."""
        duration = self.observation.duration
        length = duration / _SUBINTEGRATIONS if duration else 10
        return max(length, 1, _FEWEST_TURNS / self.observation.folded.f0)


def prepfold(refold: Refold, script: str) -> Iterator[str]:
    """Its period holds at the start, and is barycentric without -topo. Later options win."""
    observation = refold.observation
    period, pdot, pddot = observation.folded.after(-observation.duration / 2).periods()
    words = ["-p", f"{period:.15g}"]
    if observation.has_derivative:
        words += ["-pd", f"{pdot:.9e}"]
    if pddot:
        words += ["-pdd", f"{pddot:.6e}"]
    if math.isfinite(observation.dm):
        words += ["-dm", f"{observation.dm:.7g}"]
    parts = max(round(observation.duration / refold.seconds), _FEWEST_TURNS)
    words += ["-n", str(refold.bins), "-npart", str(parts if observation.duration else 64)]
    if refold.part != (0, 1):
        words += ["-start", f"{refold.part[0]:.7g}", "-end", f"{refold.part[1]:.7g}"]
    if not refold.search:
        words += ["-nosearch"]
    elif observation.doubt > 0.5:
        words += ["-npfact", str(_search_turns(observation))]
    for frame in [observation.frame] if observation.frame else [TOPOCENTRIC, BARYCENTRIC]:
        topo = ["-topo"] if frame == TOPOCENTRIC else []
        output = f"{refold.name}_{script}" + ("" if observation.frame else f"_{frame}")
        yield shlex.join(["prepfold", *topo, *words, "-noxwin", "-o", output])


def dspsr(refold: Refold, script: str) -> Iterator[str]:
    """With an ephemeris, or else at one period. Later options win."""
    observation = refold.observation
    if refold.par:
        spin = f"-E {_beside(f'../{refold.par}')}"
    elif observation.steady_period:
        spin = f"-c {observation.steady_period:.15g}"
        spin += f" -D {observation.dm:.7g}" if math.isfinite(observation.dm) else ""
    else:
        return
    words = ["-b", str(refold.bins), "-L", f"{refold.seconds:.4g}", "-A"]
    if refold.part != (0, 1):
        first, last = refold.part
        skipped = observation.duration * first / (last - first)
        words += ["-S", f"{skipped:.9g}", "-T", f"{observation.duration:.9g}"]
    yield f"dspsr {spin} {shlex.join([*words, '-O', f'{refold.name}_{script}'])}"


def psrfold_fil(refolds: Sequence[Refold], script: str, arguments: str) -> list[str]:
    """One command folds them all. It refuses an option twice, so the user's replace ours."""
    epoch, lines = _pulsarx_lines(refolds)
    if not lines:
        return []
    folded = [refold for refold, _ in lines]
    plan = sorted({(0.999 / spin.f0, refold.bins) for refold, spin in lines})
    steps = [step for step, last in zip(plan, [(0, 0), *plan], strict=False) if step[1] != last[1]]
    bins = " ".join(f"{period:.6g} {bins}" for period, bins in steps)
    length = max(min(each.seconds for each in folded), 2 * plan[-1][0])
    usual = {
        ("bins", "-b", "--nbin"): f"--nbinplan {bins} -b {plan[0][1]}",
        ("length", "-L", "--tsubint"): f"-L {math.ceil(length)}",
        ("root", "-o", "--rootname"): f"-o {script}",
    }
    words = ["--candfile", _beside(f"{script}.cands")]
    if refolds[0].part != (0, 1):
        words.insert(0, "--frac {:.7g} {:.7g}".format(*refolds[0].part))
    if epoch is not None:
        words.append(f"--pepoch {epoch:.10f}")
    if (turns := max(_search_turns(each.observation) for each in folded)) > 1:
        usual["scale", "--scale", "--nosearch"] = f"--scale {turns}"
    settings = [
        f'case " $*" in *" {short}"* | *" {long}"*) {name}= ;; *) {name}="{options}" ;; esac'
        for (name, short, long), options in usual.items()
    ]
    return [
        *settings,
        " ".join(["psrfold_fil", *words, *(f"${key[0]}" for key in usual), arguments]),
    ]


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
        snr = refold.beam.snr if math.isfinite(refold.beam.snr) else 0  # It is only printed.
        text.append(f"{number} {refold.observation.dm:.7g} {spins} {snr:.2f}")
    return "\n".join([*text, ""])


def _pulsarx_lines(refolds: Sequence[Refold]) -> tuple[float | None, list[tuple[Refold, Spin]]]:
    """The lines of one file share an epoch, though their folds may differ a little in length."""
    with_dm = (refold for refold in refolds if math.isfinite(refold.observation.dm))
    lines = [(each, spin) for each in with_dm if (spin := each.observation.topocentric)]
    if not lines or not all(refold.observation.fold.has_date for refold, _ in lines):
        return None, lines
    epoch = lines[0][1].epoch
    return epoch, [(each, spin.after((epoch - spin.epoch) * SECONDS_A_DAY)) for each, spin in lines]


def _search_turns(observation: Observation) -> int:
    return min(math.ceil(2 * observation.doubt), _WIDEST_SEARCH)


def _beside(name: str) -> str:
    return f'"$here"/{shlex.quote(name)}'
