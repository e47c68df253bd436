import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scoring_kit import rows_of

from psrvet.catalogue.reading import Catalogue, read_catalogue
from psrvet.catalogue.records import Source, source_of
from psrvet.sifting.detections import Detections, measure
from psrvet.sifting.known import match_known
from psrvet.sifting.ratios import RATIOS, ratio_texts

NAN = np.nan
BEAM = {"score": 0.9, "tobs": 600, "low_mhz": 1200, "high_mhz": 1500, "duty": 0.04}
HERE = {"dm": 64, "ra": 150, "dec": -0.77}
PULSAR = Source("own", 0.05, **HERE)


def names(sources, period, **columns):
    folds = Detections(period=np.atleast_1d(period), **BEAM | HERE | columns)
    found = [""] * len(folds.period)
    for row, source, ratio, _ in zip(*match_known(measure(folds), Catalogue(sources)), strict=True):
        found[row] = f"{sources[source].name} {ratio_texts(np.exp(RATIOS.log[[ratio]]))[0]}"
    return found


@pytest.mark.parametrize("others", [0, 60])
def test_a_pulsars_own_entry_beats_a_brighter_neighbours_exact_harmonic(others):
    crowd = [Source("other", 1.7 + n / 7, **HERE, flux=0.1) for n in range(others)]
    neighbour = Source("neighbour", 0.1 * 1.0001, **HERE, flux=30)
    assert names([neighbour, *crowd], 0.05 * 1.0001) == ["neighbour 1/2"]
    assert names([neighbour, *crowd, PULSAR], 0.05 * 1.0001) == ["own 1"]


@pytest.mark.parametrize(
    ("period", "columns", "name"),
    [
        (0.05, {"dm": 50}, "own 1"),
        (0.05, {"dm": 85, "ra": 150.2}, "own 1"),
        (0.05, {"dm": 30, "ra": 150.6}, ""),
        (0.0125, {"dm": 45}, ""),
        (0.05, {"dm": 0}, ""),
        (0.05, {"dec": 0.77}, "own 1"),
        (0.05, {"dec": 0.99, "ra": 150.5}, "own 1"),
        (0.05, {"dec": 1.01}, ""),
        (0.05, {"ra": 0, "dec": 0}, "own 1"),
        (0.050004, {"period_bary": 0.05}, "own 1"),
        (0.050004, {"period_bary": 0.050008}, ""),
        (0.05, {"period_bary": 0.1}, "own 1"),
    ],
)
def test_a_close_match_survives_an_older_dm_and_a_lost_sign(period, columns, name):
    assert names([PULSAR], period, **columns) == [name]


def test_a_stated_uncertainty_widens_the_match():
    record = {"PSRJ": "own", "P0": "0.0503", "RAJ": "10:00", "DECJ": "-00:46", "DM": "64"}
    assert names([source_of(record)], 0.0499) == [""]
    assert names([source_of(record | {"P0_ERR": "4"})], [0.0499, 0.049]) == ["own 1", ""]


def test_a_catalogued_position_of_zeros_is_no_position():
    nowhere = source_of({"PSRJ": "own", "P0": "0.05", "RAJ": "00:00", "DECJ": "0", "DM": "64"})
    assert names([nowhere], 0.05) == ["own 1"]


def test_without_a_position_a_rare_period_makes_up_for_a_common_dm():
    crowd = [Source("other", 0.3 + n / 200, dm=60 + n / 12, ra=9, dec=9) for n in range(100)]
    for period, name in ((5.5, "own 1"), (0.5025, "")):
        own = Source("own", period, dm=61, ra=9, dec=9)
        assert names([*crowd, own], period * 1.00009, ra=NAN) == [name]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({}, ""),
        ({"low_mhz": NAN, "duty": NAN}, ""),
        ({"dm": 0.5}, "mains 1/10"),
        ({"dm": NAN}, "mains 1/10"),
        ({"dm": 5, "low_mhz": 1499}, "mains 1/10"),
        ({"score": 0.001}, "mains 1/10"),
    ],
)
def test_a_clearly_dispersed_fold_is_not_hidden_for_its_period(columns, name):
    assert names([Source("mains", 0.02, 1e-3, is_rfi=True)], 0.0019994, **columns) == [name]


@given(st.integers(0, 1000))
def test_a_folds_name_does_not_depend_on_the_rows_beside_it(seed):
    rng = np.random.default_rng(seed)
    period, dm = rng.uniform(0.01, 1, 40), rng.uniform(20, 30, 40)
    ra, dec = rng.uniform(-3, 3, 40) % 360, rng.choice([0, 87, -87]) + rng.uniform(-3, 3, 40)
    sources = [Source(f"{n}", period[n], dm=dm[n], ra=ra[n], dec=dec[n]) for n in range(40)]
    period = period / rng.integers(1, 3, 40)
    ra = np.where(rng.random(40) < 0.2, NAN, ra + rng.normal(0, 0.4, 40))
    together = names(sources, period, dm=dm, ra=ra, dec=dec)
    alone = [names(sources, period[n], dm=dm[n], ra=ra[n], dec=dec[n])[0] for n in range(0, 40, 8)]
    assert alone == together[::8]
    assert sum(map(bool, together)) > 20


def test_every_atnf_pulsar_with_a_stated_error_is_named_that_far_away(shared_data):
    catalogue = read_catalogue(shared_data / "samples/psrcat/psrcat.db")
    loose = {
        name: values[catalogue.columns["period_error"] > 1e-4]
        for name, values in catalogue.columns.items()
    }
    for sign in (-1, 1):
        period = loose["period"] * (1 + sign * loose["period_error"])
        place = {name: loose[name] for name in HERE}
        assert len(period) > 85
        assert all(names(catalogue.sources, period, **place))


def test_folds_that_were_misnamed_get_the_name_of_their_file(cli, shared_data):
    atnf = shared_data / "samples/psrcat/psrcat.db"
    rows = rows_of(cli("score", shared_data / "cases/names", "--catalogue", atnf, "-j", 1).out)
    files = [row["path"].rpartition("/")[2].partition(".")[0] for row in rows]
    assert (len(rows), [row["known"] for row in rows]) == (6, files)


@pytest.mark.parametrize(("period", "name"), [(0.00281, "own 1"), (0.00283, "")])
def test_a_period_of_three_figures_may_have_been_cut_short(period, name):
    own = Source("own", 0.0028163, dm=52.08, ra=78, dec=-40)
    assert names([own], period, dm=52.1, ra=NAN, tobs=NAN) == [name]


def test_an_empty_catalogue_names_nothing():
    assert names([], [0.05, 0.1], ra=[150, NAN]) == ["", ""]
