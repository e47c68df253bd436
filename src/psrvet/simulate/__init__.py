"""Pulsars, RFI, noise and telescopes; injection into real folds."""

from psrvet.simulate.population import Simulated, simulate
from psrvet.simulate.telescope import Telescope
from psrvet.simulate.variants import inject_pulsar

__all__ = ["Simulated", "Telescope", "inject_pulsar", "simulate"]
