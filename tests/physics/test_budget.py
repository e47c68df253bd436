import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psrvet.physics import budget
from psrvet.physics.frames import LineOfSight, earth_doppler
from psrvet.physics.sites import site_of
from psrvet.physics.sky import unit_vectors
from psrvet.physics.spin import Spin


@pytest.mark.parametrize(
    ("period", "hours", "light_seconds", "eccentricity"),
    [(0.0227, 2.454, 1.415, 0.088), (0.0215, 4.405, 2.238, 0.606), (0.059, 7.752, 2.342, 0.617)],
    ids=["J0737-3039A", "J1757-1854", "B1913+16"],
)
def test_orbit_allowance_spans_the_tightest_binaries(period, hours, light_seconds, eccentricity):
    speed = 2 * np.pi * light_seconds / (3600 * hours) / np.sqrt(1 - eccentricity**2)
    assert 2 * speed < budget.orbit_allowance(period)


def test_slow_pulsar_is_allowed_a_tight_orbit_only_if_it_accelerates():
    accelerated = budget.is_accelerated(0.4, np.array([1e-7, 1e-8, np.nan, 1e-7]), 1e-8)
    assert accelerated.tolist() == [True, False, False, True]
    assert budget.orbit_allowance(0.4, True) > 1.4e-3 > 4 * budget.orbit_allowance(0.4)
    assert not budget.is_accelerated(0.4, 1e-7, np.nan)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(100, 10**10).filter(lambda digits: digits % 10), st.integers(-16, 2))
def test_rounding_is_one_unit_of_the_last_digit(digits, exponent):
    assert budget.rounding(float(f"{digits}e{exponent}")) == pytest.approx(1 / digits)


def test_number_written_in_full_or_unknown_has_no_rounding():
    assert budget.rounding(np.array([np.pi, 0, np.nan, 0.5])).tolist() == [0, 0, 0, 0.002]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.floats(45000, 70000), st.floats(0, 360), st.floats(-90, 90))
def test_doppler_of_arrays_agrees_with_the_exact_ephemeris(mjd, ra, dec):
    exact = LineOfSight(site_of("GMRT"), ra, dec).to_barycentre(Spin(mjd, 1.0), 100)
    quick = earth_doppler(np.array([mjd]), unit_vectors(np.array([ra]), np.array([dec])))
    assert quick[0] == pytest.approx(-np.log(exact.f0), abs=budget.EARTH_SPIN)
    assert abs(np.log(exact.f0)) < budget.EARTH_DOPPLER


@pytest.mark.parametrize(("code", "name"), [("x", "LWA1"), ("z", "SRT"), ("GB 140FT", "GBT")])
def test_sites_go_by_their_codes(code, name):
    assert site_of(code).name == name
