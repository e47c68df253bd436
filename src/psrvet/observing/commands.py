"""The folding programs' commands. Each program has its own frame and epoch."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, groupby
from operator import itemgetter

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC
from psrvet.observing.observations import HARMLESS_DRIFT, Observation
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


@dataclass
class Refold:
    """A fold to make in the data of `beam`, at the spin of `observation`."""

    name: str
    observation: Observation
    beam: Observation
    is_predicted: bool = False
    """Whether no fold of this epoch gave the spin, so that the program must search."""
    par: str | None = None
    """The path of its ephemeris, within the folder."""
    why: str = ""
    stem: str = ""
    """Of its beam's files, once `Scripts` has named them."""

    @property
    def script(self) -> str:
        return f"beams/{self.stem}.sh"

    @cached_property
    def bins(self) -> int:
        """A power of two that resolves the pulse, as far as the samples allow."""
        seen, period = self.observation, 1 / self.observation.folded.f0
        # A fold of too few bins shows the pulse wider than it is.
        duty = _NARROW_PULSE / math.sqrt(period)
        if seen.duty > 0:
            duty = min(duty, seen.duty * seen.ratio)
        wanted = min(max(_BINS_IN_PULSE / duty, _USUAL_BINS), _MOST_BINS)
        most = max(period / _SHORTEST_BIN, _FEWEST_BINS)
        return 2 ** min(math.ceil(math.log2(wanted)), math.floor(math.log2(most)))

    @cached_property
    def seconds(self) -> float:
        """The length of a sub-integration."""
        length = self.observation.duration / _SUBINTEGRATIONS or 10
        return max(length, 1, _FEWEST_TURNS / self.observation.folded.f0)

    @property
    def search_turns(self) -> int:
        return min(math.ceil(2 * self.observation.doubt), _WIDEST_SEARCH)


def prepfold(refold: Refold) -> Iterator[str]:
    """Its period holds at the start, and is barycentric without -topo. Later options win."""
    seen = refold.observation
    period, pdot, pddot = seen.folded.after(-seen.duration / 2).periods()
    parts = max(round(seen.duration / refold.seconds), _FEWEST_TURNS)
    options = {
        f"-p {period:.15g}": True,
        f"-pd {pdot:.9e}": seen.has_derivative,
        f"-pdd {pddot:.6e}": pddot,
        f"-dm {seen.folding_dm:.7g}": math.isfinite(seen.dm),
        f"-n {refold.bins} -npart {parts if seen.duration else _SUBINTEGRATIONS}": True,
        "-start {:.7g} -end {:.7g}".format(*seen.part): seen.part != (0, 1),
        "-nosearch": seen.is_exact and not refold.is_predicted,
        f"-npfact {refold.search_turns}": refold.search_turns > 1,
    }
    words = " ".join(compress(options, options.values()))
    for frame in [seen.frame] if seen.frame else [TOPOCENTRIC, BARYCENTRIC]:
        output = shlex.quote(f"{refold.name}_{refold.stem}" + ("" if seen.frame else f"_{frame}"))
        yield f"prepfold {'-topo ' if frame == TOPOCENTRIC else ''}{words} -noxwin -o {output}"


def dspsr(refold: Refold) -> Iterator[str]:
    """With an ephemeris, or else at one period. Later options win."""
    seen = refold.observation
    if refold.par:
        words = f"-E {_beside(f'../{refold.par}')}"
    elif seen.steady_period:
        words = f"-c {seen.steady_period:.15g}"
        words += f" -D {seen.folding_dm:.7g}" if math.isfinite(seen.dm) else ""
    else:
        return
    words += f" -b {refold.bins} -L {refold.seconds:.4g} -A"
    if seen.part != (0, 1):
        first, last = seen.part
        words += f" -S {seen.duration * first / (last - first):.9g} -T {seen.duration:.9g}"
    yield f"dspsr {words} -O {shlex.quote(f'{refold.name}_{refold.stem}')}"


def psrfold_fil(refolds: Sequence[Refold]) -> tuple[list[str], str]:
    """The lines of the one command that folds a beam's signals, and its `--candfile`.

    There are neither if no signal has a DM and a topocentric spin.
    """
    with_dm = (each for each in refolds if math.isfinite(each.observation.dm))
    lines = [(each, spin) for each in with_dm if (spin := each.observation.topocentric)]
    if not lines:
        return [], ""
    stem, part, epoch = refolds[0].stem, refolds[0].observation.part, lines[0][1].epoch
    words = ["psrfold_fil", "--candfile", _beside(f"{stem}.cands")]
    if part != (0, 1):
        words.insert(1, "--frac {:.7g} {:.7g}".format(*part))
    when = "the middle of the data"
    if all(each.observation.has_date for each, _ in lines):
        # The lines share an epoch, though their folds may differ a little in length.
        lines = [(each, spin.after((epoch - spin.epoch) * SECONDS_A_DAY)) for each, spin in lines]
        words.append(when := f"--pepoch {epoch:.10f}")
    plan = sorted({(0.999 / spin.f0, each.bins) for each, spin in lines})
    steps = (f"{next(run)[0]:.6g} {bins}" for bins, run in groupby(plan, itemgetter(1)))
    length = max(min(each.seconds for each, _ in lines), 2 * plan[-1][0])
    usual = {
        "bins": ("-b", "--nbin", f"--nbinplan {' '.join(steps)} -b {plan[0][1]}"),
        "length": ("-L", "--tsubint", f"-L {math.ceil(length)}"),
        "root": ("-o", "--rootname", f"-o {stem}"),
    }
    if (turns := max(each.search_turns for each, _ in lines)) > 1:
        usual["scale"] = ("--scale", "--nosearch", f"--scale {turns}")
    # It refuses an option twice, so ours are left out where the user gives either of these.
    settings = [
        f'case " $*" in *" {short}"* | *" {long}"*) {name}= ;; *) {name}="{ours}" ;; esac'
        for name, (short, long, ours) in usual.items()
    ]
    return [*settings, " ".join([*words, *(f"${name}" for name in usual)])], _candfile(lines, when)


def _candfile(lines: list[tuple[Refold, Spin]], when: str) -> str:
    bends = (spin._replace(f1=0).bend(each.observation.duration) for each, spin in lines)
    with_f2 = max(bends) > HARMLESS_DRIFT / 10
    text = [f"#id dm acc F0 F1{' F2' * with_f2} S/N", f"# psrvet: topocentric, at {when}"]
    text += [f"# {number} is {each.name}" for number, (each, _) in enumerate(lines, 1)]
    for number, (each, spin) in enumerate(lines, 1):
        # PulsarX adds the acceleration to F1, so only one of them may be given.
        spins = f"0 {spin.f0:.15g} {spin.f1:.9e}" + f" {spin.f2:.6e}" * with_f2
        snr = each.beam.snr if math.isfinite(each.beam.snr) else 0  # It is only printed.
        text.append(f"{number} {each.observation.folding_dm:.7g} {spins} {snr:.2f}")
    return "\n".join([*text, ""])


def _beside(name: str) -> str:
    return f'"$here"/{shlex.quote(name)}'
