"""One pointing as a search would fold it: three pulsars among a hundred false alarms."""

import numpy as np

from psrvet.candidate import Candidate
from psrvet.simulate.noise import white_canvas
from psrvet.simulate.population import Simulated, simulate
from psrvet.simulate.pulsar import add_pulsar
from psrvet.simulate.telescope import Telescope

# Period (s), DM, duty cycle and S/N. The second and third are harmonics of the first.
_PULSAR_FOLDS = (
    (0.7145, 112.0, 0.035, 45),
    (0.7145 / 2, 112.0, 0.07, 30),
    (0.7145 / 3, 112.0, 0.105, 22),
    (0.003217, 41.3, 0.13, 14),
    (0.0893, 268.0, 0.06, 11),
)
_FALSE_ALARMS = 100


def simulate_beam(seed: int = 0) -> list[Simulated]:
    rng = np.random.default_rng(seed)
    telescope = Telescope()
    folds = list(simulate(_FALSE_ALARMS, seed=seed, pulsar_fraction=0, telescope=telescope))
    for period, dm, duty, snr in _PULSAR_FOLDS:
        canvas = white_canvas(telescope, rng, period, dm)
        add_pulsar(canvas, rng, snr, duty)
        subints, subbands = canvas.panels()
        pulsar = Candidate(
            subints=subints, subbands=subbands, freqs=canvas.freqs, period=period, dm=dm
        )
        folds.append(Simulated(pulsar, 1, "pulsar"))
    where = {"ra": 271.3, "dec": -21.4, "mjd": 60000.5, "tobs": telescope.tobs}
    shuffled = (folds[index] for index in rng.permutation(len(folds)))
    return [fold._replace(candidate=fold.candidate.changed(**where)) for fold in shuffled]
