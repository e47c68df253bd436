"""Pulsars, RFI, noise and telescopes; injection into real folds."""

from psrvet.simulate.inject import inject_pulsar
from psrvet.simulate.population import Simulated, simulate
from psrvet.simulate.telescope import Telescope

__all__ = ["Simulated", "Telescope", "inject_pulsar", "simulate"]
