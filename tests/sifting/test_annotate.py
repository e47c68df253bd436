import numpy as np
import pytest
from catalogue_kit import write_catalogue
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring_kit import first_number_model, rows_of, write_fold
from sifting_kit import annotate

from psrvet.catalogue.reading import Catalogue, read_catalogue
from psrvet.catalogue.records import Source
from psrvet.sifting.detections import Detections

NAN = np.nan
COLUMNS = ["period", "score", *sorted(vars(Detections(period=[])).keys() - {"period", "score"})]
P = 0.73412345678
BEAM = {"ra": 150.1, "dec": -50.1, "mjd": 60000, "tobs": 600, "low_mhz": 1200, "high_mhz": 1500}
YOUNG = {"ra": 210, "dec": -0.5, "dm": 68}
YOUNG_TODAY = 1 / (11 - 1.5e-11 * 9000 * 86400)


def folds(period, snr=20.0, **columns):
    period, snr = np.broadcast_arrays(np.atleast_1d(period), snr)
    return Detections(
        **{"period": period, "snr": snr, "score": snr / (snr + 8), "dm": 120} | BEAM | columns
    )


def population(rng, count, fastest, slowest, **columns):
    period = np.exp(rng.uniform(np.log(fastest), np.log(slowest), count))
    return folds(period, 8 + 5 * rng.pareto(1.2, count), **columns)


@pytest.mark.parametrize(
    ("fold", "name", "harmonic"),
    [
        (folds(P * 1.0001), "J1000-5000", "1"),
        (folds(P / 7, dm=117), "J1000-5000", "1/7"),
        (folds(P * 3 / 2), "J1000-5000", "3/2"),
        (folds(P, dm=NAN), "J1000-5000", "1"),
        (folds(P, ra=NAN), "J1000-5000", "1"),
        (folds(P, ra=153, low_mhz=120, high_mhz=150), "J1000-5000", "1"),
        (folds(YOUNG_TODAY, **YOUNG), "J1400-0030", "1"),
        (folds(YOUNG_TODAY, **YOUNG, mjd=NAN), "J1400-0030", "1"),
        (folds(YOUNG_TODAY, **YOUNG | {"ra": 213}), "J1400-0030", "1"),
        (folds(1.0007 / 250.123456789, ra=90, dec=23.4, dm=30), "J0600+2326", "1"),
        (folds(1.23455, ra=30, dec=41.5, dm=15), "J0200+40", "1"),
        (folds(P * 1.002), "", ""),
        (folds(P, dm=60, duty=0.01), "", ""),
        (folds(P, ra=153), "", ""),
        (folds(P, ra=NAN, dm=NAN), "", ""),
        (folds(P / 7, ra=NAN, dm=117, snr=5), "", ""),
        (folds(1 / 11, **YOUNG), "", ""),
        (folds(YOUNG_TODAY, **YOUNG | {"ra": 230}), "", ""),
    ],
)
def test_a_name_needs_period_dm_and_position_to_agree(tmp_path, fold, name, harmonic):
    bright = [Source(f"J{n}", 9 + n, dm=900, ra=0, dec=80, flux=50) for n in range(40)]
    catalogue = Catalogue([*read_catalogue(write_catalogue(tmp_path)).sources, *bright])
    found = annotate(fold, catalogue)
    assert (found.known, found.harmonic) == ([name], [harmonic])


def test_a_crowded_cluster_names_its_own_pulsars_and_few_new_ones():
    rng = np.random.default_rng(0)
    old, new = population(rng, 50, 0.002, 0.01), population(rng, 2000, 0.002, 0.01)
    sources = [Source(f"J{p}", p, 1e-4, dm=120, ra=150.1, dec=-50.1) for p in old.period]
    again = folds(old.period * 1.00005)
    assert annotate(again, Catalogue(sources)).known == [source.name for source in sources]
    assert np.mean([name != "" for name in annotate(new, Catalogue(sources)).known]) <= 0.02


def test_a_listed_rfi_period_flags_its_harmonics_anywhere():
    catalogue = Catalogue([Source("mains", 0.02, 1e-3, is_rfi=True)])
    periods = [0.020008, 0.004, 0.0213, 0.02001 * 5 / 7]
    found = annotate(folds(periods, ra=[1, NAN, 1, 1], dm=0.3), catalogue)
    assert (found.harmonic, found.rfi.tolist()) == (
        ["1", "1/5", "", ""],
        [True, True, False, False],
    )


def test_harmonics_share_a_group_that_a_stranger_stays_out_of():
    a, b = np.array([(1, 1), (1, 2), (2, 1), (2, 7), (7, 6), (1, 20), (2, 13)]).T
    period = [*(P * a / b * (1 + 1e-5 * np.cos(b))), 0.4321, P / 3 * 1.0003]
    snr = [*(70 / np.sqrt(a * b)), 100, 30]
    found = annotate(folds(period, snr, dm=[120, 121, 119, 112, 126, 123, 118, 120, 400]))
    assert found.group.tolist() == [2] * 7 + [1, 3]


def test_a_pulsar_too_bright_to_be_a_rare_harmonic_keeps_its_own_group():
    assert annotate(folds([P, P * 7 / 11 * 1.00001], [30, 25])).group.tolist() == [1, 2]


def test_one_pulsar_is_one_group_across_beams_and_epochs_but_not_across_the_sky():
    rng = np.random.default_rng(0)
    seen = folds(
        0.005 * (1 + rng.uniform(-1e-4, 1e-4, 301)),
        rng.uniform(5, 50, 301),
        ra=[*rng.normal(150, 0.05, 300), 200],
        mjd=60000 + np.arange(301),
    )
    group = annotate(seen).group
    assert (len(set(group[:300])), len(set(group))) == (1, 2)


def test_periods_that_only_round_alike_are_not_merged():
    rounded = folds([0.00413, 0.00413], ra=NAN, mjd=NAN, tobs=NAN)
    assert annotate(rounded).group.tolist() == [1, 2]


@pytest.mark.parametrize("unknown", [{}, {"ra": NAN, "mjd": NAN, "tobs": NAN, "low_mhz": NAN}])
def test_unrelated_pulsars_at_one_dm_rarely_merge(unknown):
    rng = np.random.default_rng(1)
    found = [annotate(population(rng, 60, 0.002, 0.02, **unknown)) for _ in range(30)]
    assert sum(60 - each.group.max() + each.rfi.sum() for each in found) <= 0.005 * 60 * 30


def test_a_period_all_over_the_sky_is_rfi_but_one_in_many_close_beams_is_not():
    rng = np.random.default_rng(2)
    period = [*(0.02 * rng.normal(1, 2e-5, 8)), *[P] * 50, *10 ** rng.uniform(-3, 1, 5000)]
    ra = [*np.arange(8) * 40 + 1, *rng.normal(150, 0.3, 50), *rng.uniform(0, 360, 5000)]
    dm, snr = rng.uniform(0, 300, len(ra)), np.full(len(ra), 20.0)
    dm[8:58], snr[8:58] = 120, 8 + 100 * np.exp(-(((np.array(ra[8:58]) - 150) / 0.2) ** 2))
    flagged = annotate(folds(period, snr, ra=ra, dm=dm)).rfi
    assert flagged[:8].all()
    assert flagged[8:].sum() <= 5
    assert not flagged[8:58].any()


numbers = st.sampled_from([NAN, np.inf, -1e300, -1, 0, 1e-300, 0.02, 0.5, 45, 1400, 1e300])


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(st.lists(st.lists(numbers, min_size=len(COLUMNS), max_size=len(COLUMNS)), max_size=40))
def test_absurd_headers_cost_no_row_its_group(tmp_path_factory, rows):
    columns = np.reshape(rows, (-1, len(COLUMNS))).T
    detections = Detections(**dict(zip(COLUMNS, columns, strict=True)))
    found = annotate(detections, read_catalogue(write_catalogue(tmp_path_factory.getbasetemp())))
    scored = np.isin(columns[0], [0.02, 0.5, 45, 1400]) & (np.abs(columns[1]) <= 1400)
    assert np.array_equal(found.group > 0, scored)


def test_a_match_changes_no_score_and_hides_no_row(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("PSRCAT_FILE", raising=False)
    for name, period in {"a": P, "b": P / 2, "c": 0.4321}.items():
        write_fold(tmp_path / f"beam/{name}.npz", 3, period=period, dm=120, ra=150, dec=-50)
    command = ("score", tmp_path / "beam", "--model", first_number_model(tmp_path / "m.psrvet"))
    plain = rows_of(cli(*command).out)
    named = rows_of(cli(*command, "--catalogue", write_catalogue(tmp_path)).out)
    assert [row["score"] for row in named] == [row["score"] for row in plain]
    a, b, c = sorted(named, key=lambda row: row["path"])
    assert [a["known"], b["known"], c["known"]] == ["J1000-5000", "J1000-5000", ""]
    assert a["group"] == b["group"] != c["group"]


def test_the_ten_real_folds_of_j1848_are_one_named_group(cli, shared_data, tmp_path):
    model = first_number_model(tmp_path / "m.psrvet")
    beam, atnf = shared_data / "candidates/effelsberg", shared_data / "samples/psrcat/psrcat.db"
    rows = rows_of(cli("score", beam, "--model", model, "--catalogue", atnf, "-j", 1).out)
    named = [(row["known"], row["group"]) for row in rows if row["known"] or row["group"] == "1"]
    assert named == [("J1848-0123", "1")] * 10
