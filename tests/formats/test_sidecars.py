import fold_files
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_folds import plain_fold
from sidecar_kit import bestprof, cands

import psrvet
from psrvet import read
from psrvet.formats import parse
from psrvet.formats.pfd import write_pfd
from psrvet.formats.sidecars import beside, parse_bestprof, parse_cands, place_of


def test_real_sidecars_agree_with_their_folds(shared_data):
    samples = shared_data / "samples"
    paths = [*samples.glob("pulsarx/*.ar"), *(p.with_suffix("") for p in samples.glob("pfd/*prof"))]
    assert len(paths) > 10
    for path in paths:
        fold, sidecar = read(path), beside(str(path))
        assert sidecar.period == pytest.approx(fold.period, rel=1e-5), path
        assert sidecar.mjd == pytest.approx(fold.mjd, abs=1e-4), path
        assert sidecar.tobs is None or sidecar.tobs == pytest.approx(fold.tobs, rel=0.05), path
        assert sidecar.dm is None or sidecar.dm == pytest.approx(fold.dm, abs=1e-3)
        assert sidecar.ra is None or sidecar.ra == pytest.approx(fold.ra, abs=1e-4)
    assert beside(f"{samples}/pulsarx/inj_60000.2500000000_cfbf00001_00002.png").snr == 70.64725
    assert parse_cands((samples / "pulsarx/input_example.cands").read_bytes()) == {}


def test_numbers_come_in_the_units_of_a_candidate():
    presto = parse_bestprof(bestprof(0.25, 12.5))
    assert (presto.snr, presto.period, presto.pdot, presto.dm) == (12.5, 0.25, -2e-9, 80.5)
    assert (presto.frame, presto.pepoch, presto.tobs) == ("topocentric", 60000.5, 500)
    assert presto.period_bary is None
    pulsarx = parse_cands(cands({7: (0.5, 9.25)}))[7]
    assert (pulsarx.snr, pulsarx.period, pulsarx.pdot, pulsarx.dm) == (9.25, 0.5, 1e-6, 81.5)
    assert (pulsarx.ra, pulsarx.dec, pulsarx.pepoch) == (15, -0.5, 60000.505)


def test_folds_and_their_plots_share_a_sidecar():
    assert {place_of(f"a/x.pfd{end}") for end in ("", ".gz", ".ps")} == {("a/x.pfd.bestprof", 0)}
    assert {place_of(f"x_1_00012.{end}") for end in ("ar", "png")} == {("x_1.cands", 12)}
    assert place_of("a.pfd/x.phcx") is None


@given(cut=st.integers(0, 700), at=st.integers(0, 700), junk=st.binary(max_size=6))
def test_a_cut_file_gives_the_right_number_or_none_and_junk_never_raises(cut, at, junk):
    presto, pulsarx = bestprof(0.25, 12.5), cands({1: (0.5, 19.25), 2: (0.1, 19.25)})
    assert getattr(parse_bestprof(presto[:cut]), "snr", 12.5) == 12.5
    assert {row.snr for row in parse_cands(pulsarx[:cut]).values()} <= {19.25}
    parse_bestprof(presto[:at] + junk + presto[at:])
    parse_cands(pulsarx[:at] + junk + pulsarx[at:])


def test_a_fold_that_names_no_telescope_takes_its_sidecars(tmp_path):
    fold = plain_fold(10)
    write_pfd(fold, tmp_path / "a.pfd")
    (tmp_path / "a.pfd.bestprof").write_bytes(bestprof(fold.period, 9))
    assert psrvet.read(tmp_path / "a.pfd").telescope == "Parkes"


@pytest.mark.parametrize(("other_band", "gain"), [(0, 95 * 3), (-900, 0)])
def test_a_time_series_takes_the_top_of_its_band_from_its_own_inf(tmp_path, other_band, gain):
    data = fold_files.pfd(nchan=1)
    named = parse(data, "c").top_mhz
    (tmp_path / "beam_DM68_cand_1.pfd").write_bytes(data)
    (tmp_path / "beam_DM68.inf").write_text(
        f" Central freq of low channel (MHz)      =  {named + other_band!r}\n"
        " Total bandwidth (MHz)                  =  288\n"
        " Number of channels                     =  96\n"
        " Channel bandwidth (MHz)                =  3\n"
    )
    assert read(tmp_path / "beam_DM68_cand_1.pfd").top_mhz == pytest.approx(named + gain)
