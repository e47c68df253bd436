import math
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from astropy.coordinates import BarycentricMeanEcliptic, SkyCoord
from catalogue_kit import PAR, PSRCAT, write_catalogue
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring_kit import rows_of, write_tar
from sifting_kit import annotate

from psrvet.catalogue.reading import load_catalogue, read_catalogue
from psrvet.catalogue.records import source_of
from psrvet.errors import TableError
from psrvet.sifting.detections import Detections

SOURCES = "name,period,dm,ra,dec\nJ1000-5000,0.734123,120.5,10:00:00,-50:30:00\nmains,0.02,,,\n"


@pytest.mark.parametrize("text", [PSRCAT, PSRCAT.replace("\n", "\r\n"), PSRCAT.replace("@", "#")])
def test_records_give_periods_positions_and_orbits(tmp_path, text):
    catalogue = read_catalogue(write_catalogue(tmp_path, text))
    plain, young, binary, poor = catalogue.sources
    assert not catalogue.warnings
    assert (plain.period, plain.dm, plain.ra, plain.dec) == (0.73412345678, 120.5, 150, -50)
    assert (young.dec, young.period_derivative) == pytest.approx((-0.5, 1.5e-11 / 121), 1e-9, 0)
    assert (binary.ra, binary.dec) == pytest.approx((90, 23.4392911))
    assert binary.period_spread == pytest.approx(2 * math.pi / 8640, rel=1e-4)
    assert plain.position_error < 0.01 < 1 < poor.position_error


@given(st.floats(0, 359.9), st.floats(-89.9, 89.9))
def test_ecliptic_positions_agree_with_astropy(longitude, latitude):
    source = source_of({"PSRJ": "J", "P0": "1", "ELONG": str(longitude), "ELAT": str(latitude)})
    expected = SkyCoord(longitude, latitude, unit="deg", frame=BarycentricMeanEcliptic)
    assert SkyCoord(source.ra, source.dec, unit="deg").separation(expected).deg < 1e-4


def test_the_whole_atnf_catalogue_is_read(shared_data):
    catalogue = read_catalogue(shared_data / "samples/psrcat/psrcat.db")
    assert (len(catalogue.sources), catalogue.warnings) == (4351 - 65, [])
    assert np.isfinite(catalogue.columns["ra"] + catalogue.columns["dec"]).all()


@pytest.mark.parametrize(
    ("good", "bad"),
    [("120.5", "12o.5"), ("0.73412345678", "0"), ("-50:00:00.0", "-95:00"), ("10:00:00.00", "x")],
)
def test_one_bad_record_is_skipped_with_a_warning(tmp_path, good, bad):
    catalogue = read_catalogue(write_catalogue(tmp_path, PSRCAT.replace(good, bad)))
    assert len(catalogue.sources) == 3
    assert ["psrcat.db, J1000-5000: skipped" in text for text in catalogue.warnings] == [True]


@pytest.mark.parametrize(
    "text",
    [
        SOURCES,
        "My sources\nName;P0 (ms);DM;RA (deg);Dec (deg)\n"
        "J1000-5000;734,123;120,5;150;-50,5\nmains;20\n",
        "PSRJ\tF0\tDM\tRAJ\tDECJ\ttype\nJ1000-5000\t1.362169555\t120.5\t10h00m00s\t-50d30m\tpulsar\n"
        "mains\t50\t*\t*\t*\tRFI\n",
    ],
)
def test_a_users_table_lists_pulsars_and_rfi(tmp_path, text):
    pulsar, mains = read_catalogue(write_catalogue(tmp_path, text, "mine.csv")).sources
    assert (pulsar.period, pulsar.dm, pulsar.ra, pulsar.dec) == pytest.approx(
        (0.734123, 120.5, 150, -50.5)
    )
    assert (pulsar.is_rfi, mains.is_rfi, mains.name, mains.period) == (False, True, "mains", 0.02)


@pytest.mark.parametrize("row", ["x,fast,1,,", "x,1,1,10:00,", "J1111+22,0.5,,,", "x,0,5,1,2,3"])
def test_a_bad_row_of_a_users_table_is_skipped_by_its_line(tmp_path, row):
    catalogue = read_catalogue(write_catalogue(tmp_path, f"{SOURCES}{row}\n", "mine.csv"))
    assert len(catalogue.sources) == 2
    assert ["mine.csv, line 4: skipped" in text for text in catalogue.warnings] == [True]


def test_the_environment_names_the_catalogue_and_later_files_win(tmp_path, monkeypatch):
    monkeypatch.delenv("PSRCAT_FILE", raising=False)
    assert load_catalogue([]) is None
    monkeypatch.setenv("PSRCAT_FILE", str(write_catalogue(tmp_path)))
    assert len(load_catalogue([]).sources) == 4
    both = load_catalogue([tmp_path / "psrcat.db", write_catalogue(tmp_path, SOURCES, "mine.csv")])
    assert [source.dec for source in both.sources if source.name == "J1000-5000"] == [-50.5]


@settings(max_examples=200)
@given(
    st.sampled_from([PSRCAT, SOURCES, PAR]),
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 12),
            st.binary(max_size=3)
            | st.sampled_from([b"nan", b"e999", b"e-320", b"-", b":", b",", b"\n@", b'"', b"0"]),
        ),
        max_size=4,
    ),
)
def test_a_damaged_catalogue_is_used_or_refused_clearly(tmp_path_factory, text, edits):
    data = bytearray(text.encode())
    for place, length, insert in edits:
        data[int(place * len(data)) : int(place * len(data)) + length] = insert
    path = tmp_path_factory.getbasetemp() / "damaged.db"
    path.write_bytes(data)
    try:
        catalogue = read_catalogue(path)
    except TableError as error:
        assert "damaged.db" in str(error)
        return
    detections = Detections(
        period=[0.734, 0.09], score=1, dm=[120, 68], ra=[150, np.nan], dec=-50, mjd=6e4
    )
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        assert len(annotate(detections, catalogue).known) == 2


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a loopback server for `tmp_path`, with the cache inside that folder too."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    members = {"psrcat_tar/README": b"", "psrcat_tar/psrcat.db": PSRCAT.encode()}
    write_tar(tmp_path / "pkg.tar.gz", members, "w:gz")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


def test_fetch_caches_the_catalogue_under_the_name_atnf(cli, server, tmp_path):
    assert "psrvet catalogue fetch" in cli("catalogue", "show", "atnf").err
    fetched = cli("catalogue", "fetch", "--url", f"{server}/pkg.tar.gz")
    assert (fetched.status, fetched.out) == (0, f"{tmp_path}/cache/psrvet/psrcat.db\n")
    assert rows_of(cli("catalogue", "show", "atnf").out)[0]["name"] == "J1000-5000"
    again = cli("catalogue", "fetch", "--url", f"{server}/pkg.tar.gz")
    assert (again.out, "GET" in fetched.err, "GET" in again.err) == (fetched.out, True, False)


@pytest.mark.parametrize(
    "name", ["absent", "page.html", "cut.tar.gz", "other.tar", "cut.db", "fewer.db"]
)
def test_a_bad_download_keeps_the_cached_copy(cli, server, tmp_path, name):
    (tmp_path / "page.html").write_text("<html>We have moved</html>")
    (tmp_path / "cut.tar.gz").write_bytes((tmp_path / "pkg.tar.gz").read_bytes()[:300])
    (tmp_path / "cut.db").write_text(PSRCAT[:-80])
    (tmp_path / "fewer.db").write_text(PSRCAT[: PSRCAT.index("PSRJ     J0200")])
    write_tar(tmp_path / "other.tar", {"README": b"nothing"})
    cli("catalogue", "fetch", "--url", f"{server}/pkg.tar.gz")
    outcome = cli("catalogue", "fetch", "--refresh", "--url", f"{server}/{name}")
    assert (outcome.status, f"psrvet: {server}/{name}: " in outcome.err) == (2, True)
    assert (tmp_path / "cache/psrvet/psrcat.db").read_text() == PSRCAT


def test_fetch_spares_another_file_and_a_larger_catalogue_unless_told(cli, server, tmp_path):
    fewer = write_catalogue(tmp_path, PSRCAT[: PSRCAT.index("PSRJ     J0200")], "fewer.db")
    for text in (SOURCES, PSRCAT):
        target = write_catalogue(tmp_path, text, "mine")
        command = ("catalogue", "fetch", "--url", f"{server}/fewer.db", "-o", target)
        assert ("--overwrite" in cli(*command).err, target.read_text()) == (True, text)
        assert (cli(*command, "--overwrite").status, target.read_text()) == (0, fewer.read_text())


def test_a_catalogues_identity_follows_its_sources_and_not_its_folder(tmp_path):
    (tmp_path / "moved").mkdir()
    first = read_catalogue(write_catalogue(tmp_path)).identity
    moved = write_catalogue(tmp_path / "moved", PSRCAT.replace("\n", "\r\n"))
    assert (first[:10], len(first), read_catalogue(moved).identity) == ("psrcat.db@", 18, first)
    assert (
        read_catalogue(write_catalogue(tmp_path, PSRCAT.replace("68.0", "68.1"))).identity != first
    )
    both = load_catalogue([moved, write_catalogue(tmp_path, SOURCES, "mine.csv")])
    assert both.identity.startswith("psrcat.db+mine.csv@")
