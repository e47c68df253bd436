import pytest
from catalogue_kit import PAR, PSRCAT, write_catalogue
from scoring_kit import rows_of, write_tar

from psrvet.catalogue.reading import load_catalogue, read_catalogue
from psrvet.errors import TableError

PULSAR = "0.5123,110,10:30:00,-50:30:00"


def table(folder, text, name="mine.csv"):
    return write_catalogue(folder, text + "\n", name)


@pytest.mark.parametrize(
    "text",
    [
        PAR,
        "\N{BYTE ORDER MARK}" + PAR.replace("\n", "\r"),
        PAR.replace("F0 ", "  f0\t").replace("D-15", "d-15").replace("RAJ", "RA"),
        PAR.replace("  1  ", " ").replace("  0  ", " "),
    ],
)
def test_a_par_file_gives_its_values_and_uncertainties(tmp_path, text):
    (source,) = read_catalogue(write_catalogue(tmp_path, text, "pulsar.txt")).sources
    assert (source.name, source.dm, source.dm_error, source.epoch) == ("B0958-49", 121, 3, 59000)
    assert (source.period, source.ra, source.period_error) == pytest.approx(
        (1 / 1.36216, 150.00625, 0.0002 / 1.36216)
    )
    assert source.period_derivative == pytest.approx(2.5e-15 / 1.36216**2, 1e-9, 0)
    assert source.position_error == pytest.approx(90 / 3600, rel=0.01)


@pytest.mark.parametrize("error", ["19" * 70 + ".000", "1.9D+144"])
def test_an_absurd_uncertainty_is_left_out(tmp_path, error):
    text = f"PSRJ J0835-4510\nRAJ 08:35:20.6\nDECJ -45:30:00.0 {error}\nF0 11.2\n"
    (source,) = read_catalogue(write_catalogue(tmp_path, text, "a.par")).sources
    assert source.dec == -45.5 and source.position_error < 0.01


def test_tempos_oldest_spellings_are_understood(tmp_path):
    text = "PSR 0558+23\nLAMBDA 90\nBETA 0\nP 0.5\nP1 12.5\nDM 7\n"
    (source,) = read_catalogue(write_catalogue(tmp_path, text, "old")).sources
    assert (source.period, source.ra, source.dec) == pytest.approx((0.5, 90, 23.4392911))
    assert source.period_derivative == pytest.approx(12.5e-15, 1e-9, 0)


def test_psrcats_uncertainty_counts_units_of_the_last_digit(tmp_path):
    text = "PSRJ J0509+20\nRAJ 05:09 4 a+22\nDECJ +20:00 abc\nP0 1.089 5 a+22\nDM 17.0 15\n@\n"
    (source,) = read_catalogue(write_catalogue(tmp_path, text)).sources
    assert (source.period_error, source.dm_error) == pytest.approx((0.005 / 1.089, 1.5))
    assert source.position_error == pytest.approx(0.94, abs=0.01)


@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_or_an_archive_gives_its_database_and_par_files(tmp_path, packed):
    members = {
        "all/psrcat.db": PSRCAT,
        "all/glitch.db": "PSRJ J0000+01\nP0 1.0\n",
        "all/timing/new.PAR": PAR.replace("PSR ", "C "),
        "all/timing/empty.par": "",
    }
    (tmp_path / "all/timing").mkdir(parents=True)
    for name, text in members.items():
        write_catalogue(tmp_path, text, name)
    write_tar(tmp_path / "all.tgz", {name: text.encode() for name, text in members.items()}, "w:gz")
    catalogue = read_catalogue(tmp_path / ("all.tgz" if packed else "all"))
    assert [source.name for source in catalogue.sources[3:]] == ["J0200+40", "new"]
    assert ["empty.par: skipped" in warning for warning in catalogue.warnings] == [True]


def test_an_empty_folder_and_a_cut_file_are_named(tmp_path):
    with pytest.raises(TableError, match=r"holds neither psrcat\.db nor \.par"):
        read_catalogue(tmp_path)
    cut = read_catalogue(write_catalogue(tmp_path, PSRCAT[: PSRCAT.index("2345\nDM")]))
    assert (len(cut.sources), "stops inside a record" in cut.warnings[0]) == (3, True)
    write_tar(tmp_path / "pkg.tgz", {"psrcat.db": PSRCAT.encode()}, "w:gz")
    (tmp_path / "pkg.tgz").write_bytes((tmp_path / "pkg.tgz").read_bytes()[:300])
    with pytest.raises(TableError, match=r"pkg\.tgz: damaged or truncated archive"):
        read_catalogue(tmp_path / "pkg.tgz")


@pytest.mark.parametrize("name", ["B0958-49", "0958-49", "J1000-5000", "1000-5000"])
def test_a_newer_ephemeris_replaces_the_entry_but_not_its_name_or_flux(tmp_path, name):
    newer = write_catalogue(tmp_path, PAR.replace("B0958-49", name), "a.par")
    *others, source = load_catalogue([write_catalogue(tmp_path), newer]).sources
    assert (len(others), source.name, source.dm, source.flux) == (3, "J1000-5000", 121, 1)


@pytest.mark.parametrize("text", ["frequency\n{}", "name,frequency\nbirdie,{}", "f0,dm\n{},30"])
def test_lines_of_two_lists_stay_two_unless_they_share_a_period(tmp_path, text):
    folders = [tmp_path / name for name in "abc"]
    for folder in folders:
        folder.mkdir()
    files = [
        table(folder, text.format(hz)) for folder, hz in zip(folders, (50, 7.3, 50), strict=True)
    ]
    assert [source.period for source in load_catalogue(files).sources] == [1 / 7.3, 1 / 50]


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        (f"Name,Period (s),Dispersion measure,RA (J2000),Dec (J2000)\nF,{PULSAR}", ""),
        (f"name,freq,period,dm,ra,dec\nF,1400,{PULSAR}", "column 'freq'"),
        (f"name,Frequency (MHz),P0,dm,ra,dec\nF,1400,{PULSAR}", "column 'Frequency (MHz)'"),
        (f"name,freq,period,dm,ra,dec\nF,1.95,{PULSAR}", ""),
        ("PSR,RA,Dec,P,DM,survey,retrieval date\nF,157.5,-50.5,512.3,110,X,2021-01-01",
         "columns 'survey', 'retrieval date'"),
        ("NAME;P0;DM;RAJ;DECJ;W50\n;(ms);(cm^-3 pc);(hms);(dms);(ms)\nF;512.3;110;10:30;-50:30;1",
         "column 'W50'"),
        ("pulsar\tspin period [ms]\tDM (pc/cm³)\tRAJ2000\tDEJ2000\n"
         "F\t512.3(4)\t110(2)\t157.5\t-50.5",
         ""),
    ],
)  # fmt: skip
def test_a_table_is_read_by_its_columns_and_the_rest_are_named(tmp_path, text, ignored):
    catalogue = read_catalogue(table(tmp_path, text))
    (source,) = catalogue.sources
    assert (source.name, source.is_rfi) == ("F", False)
    assert (source.period, source.dm, source.ra, source.dec) == pytest.approx(
        (0.5123, 110, 157.5, -50.5)
    )
    assert catalogue.warnings == [f"{tmp_path}/mine.csv: ignored the {ignored}"] * bool(ignored)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"name,P,dm,ra,dec\nA,{PULSAR}", "'P' could be in seconds or milliseconds"),
        ("name,Period,dm\nA,4.99058,52.15", "'Period' could be in seconds or milliseconds"),
        ("name,period,dm\nA,4.99,52\nB,2.81,52\nC,5.56,52", "'period' could be in seconds or"),
        ("name,Period,dm\nA,512.3,110", "'Period' could be in seconds or milliseconds"),
        (f"name,period,best DM,RA (rad),Declination (rad)\nA,{PULSAR}", "'best DM', 'RA (rad)'"),
        ("name,period,sweep\nJ1030-5030,0.5123,110", "ignored the column 'sweep'"),
        ("name,turn time,dm\nA,0.5123,110", "name, turn time, dm"),
        ("name,p0,f0,dm\nA,0.5123,7,110", "its period and its frequency disagree"),
    ],
)
def test_a_table_that_could_be_misread_is_refused_by_its_column(tmp_path, text, named):
    with pytest.raises(TableError) as error:
        read_catalogue(table(tmp_path, text))
    assert named in str(error.value)


@pytest.mark.parametrize("text", ["period,dm\n3.3,88", "Period,dm\n3.3,88\n0.5,20"])
def test_a_slow_period_is_in_seconds_under_our_heading_or_beside_a_faster_one(tmp_path, text):
    assert read_catalogue(table(tmp_path, text)).sources[0].period == 3.3


def test_a_followup_ephemeris_allows_the_period_range_that_it_states(tmp_path):
    text = f"# psrvet followup\n# period 0.999 to 1.001 s at the barycentre\n{PAR}"
    (source,) = read_catalogue(write_catalogue(tmp_path, text, "a.observe.par")).sources
    assert source.period_spread == pytest.approx(0.001)


def test_what_show_prints_is_a_catalogue_with_the_same_sources(cli, tmp_path):
    files = write_catalogue(tmp_path, PAR, "a.par"), table(tmp_path, "frequency\n50")
    shown = cli("catalogue", "show", *files).out
    again = cli("catalogue", "show", table(tmp_path, shown))
    assert (len(rows_of(shown)), again.out, again.err) == (2, shown, "")


def test_real_par_file_names_its_real_fold(cli, shared_data):
    fold = shared_data / "samples/pfd/J1857+0943_PSR_1857+0943.pfd"
    par = shared_data / "cases/catalogues/B1855+09.par"
    assert rows_of(cli("score", fold, "--catalogue", par).out)[0]["known"] == "B1855+09"
