"""The association model's parameters. The error budget is in `physics.budget`.

Log-odds are natural logarithms. An e-fold is a factor of e in period, or in DM + `DM_OFFSET`.
"""

# --- Verdicts

MERGE = 3.0
"""Log-odds for a link, a name or an RFI flag. A wrong one hides a discovery, so 20 to 1."""
MAYBE = 0.0
"""Log-odds above which a link or RFI is noted, since it is then likelier than not."""

# --- What a detection is worth alone

DETECTED_SNR = 6.0
"""S/N that noise seldom reaches in a fold. A fainter one adds no beam, epoch or harmonic."""
PROMISING_SCORE = 0.2
"""Score that about one noise fold in a hundred reaches. It too makes a detection."""
FAINT_IS_REAL = 0.01
"""Probability that a detection which is not significant has a source."""

# --- Observations

SAME_START = 20.0
"""Seconds by which the files of one pointing disagree on its start."""
SAME_PLACE = 1e-4
"""Degrees by which programs disagree on one beam's position. No two beams are as close."""
WIDEST_BEAM = 0.5
"""Degrees of FWHM that no survey's beam exceeds in the typical band. It grows with wavelength."""
FIELD = 8
"""Widest beams. Even the brightest source is seen from no farther away."""
TYPICAL_BAND = (1330.0, 1470.0)
"""MHz, for a table that gives no band. It is narrow, so that DMs are compared leniently."""

# --- A pair

WANDER = 3e-5
"""Fraction by which trial accelerations, and RFI's own drift, move one period between folds."""
SHIFTED = 0.3
"""Share of a signal's repeats that an orbit, a glitch or a poor fit moves beyond their errors."""
ANY_DM = 0.1
"""Share of a signal's repeats in one epoch that are at unrelated DMs, as RFI's often are."""
ANY_BEAM = 0.3
"""Share of a signal's repeats that are in unrelated beams, through side lobes or as RFI."""
FREEDOM = (3, 8)
"""Degrees of freedom of the t distributions of periods and of DMs, which often stray."""
PRECISION = 10
"""How many times better than its tolerance a fold measures a period, if its table says no worse."""
LONGER_PERIOD = 1.4
"""A ratio a/b is a^this x b times rarer than 1. Searches find harmonics more than multiples."""
SUMMED_HARMONICS = 32
"""The most that a search sums. It finds no longer multiple, and seldom a higher harmonic."""
DUTIES = (0.02, 0.2)
"""Turns. A fold may show a narrower pulse as the first, and a wider one as the second."""

# --- The background of unrelated detections

DM_OFFSET = 30.0
"""pc/cm^3. Trial DMs and pulsars are about uniform in the log of DM plus this."""
E_FOLDS = (7.0, 3.5)
"""The range that searches cover, in period and in DM."""
CROWD_CELL = (1.5, 0.2)
"""E-folds of period and of DM over which neighbours are counted. A cluster fills one cell."""
LEAST_DENSITY = 0.3
"""Detections for each square e-fold that a beam is allowed, even where none was seen."""
TYPICAL_FLUX = 0.2
"""mJy at 1400 MHz, for a known pulsar that gives none. Side lobes and harmonics need more."""

# --- The fundamental

DIMMING = 0.45
"""At a ratio a/b, S/N falls as (a b)^-this: 0.5 for a narrow pulse, less in coarse bins."""
SNR_SCATTER = 0.25
"""The scatter in log S/N about that law. Between beams, RFI has half of it or twice it."""
FUNDAMENTAL_MISSED = (0.7, 0.05)
"""Log-odds, for each harmonic found, against having missed a fast fundamental, and a slow one."""
SLOW_PERIOD = 1.0
"""Seconds. Beyond it, red noise or the search's lower limit often hides a fundamental."""
PEAKS_SNR = 12.0
"""S/N for each unit of log-odds that a further equal peak gives. Faint interpulses look equal."""

# --- A source's S/N over the beams

BEAM_WIDTHS = (0.5, 0.8, 1.3, 2.0, 3.0, 4.2)
"""FWHMs that are tried, in spacings: from feed horns to beams that cross at 96%."""
SIDE_LOBE = 0.03
"""Gain outside the main lobe."""
BEAM_MISFIT = (0.1, 0.22)
"""Scatter in log S/N about a Gaussian beam: at its centre, and for each e-fold that it falls."""
MISSED_BEAM = 0.1
"""Probability that a beam lists no fold of a signal that is bright enough there."""

# --- RFI

RFI_PRIOR = -2.0
"""Log-odds that a signal is RFI and not a pulsar, before its score and context."""
WRONG_DM_SNR = 0.35
"""Share of its S/N that a pulsar may keep at any DM, if it is bright in part of the band."""
LOWEST_DM = 1.5
"""pc/cm^3. No known pulsar has less than 2.3."""
SHORTEST_PERIOD = 1.3e-3
"""Seconds. No known pulsar has less than 1.39 ms."""
MAINS_WANDER = 8e-3
"""Fraction by which a loaded grid is off its frequency."""
LINE_WIDTH = 2e-4
"""Fraction within which a transmitter comes back."""
BIRDIE_SHARE = 0.3
"""Share of RFI that is at the fundamental of one of a list's birdies."""
