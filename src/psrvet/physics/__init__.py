"""Dispersion, spin, frames, sites and the error budget, each written once."""
