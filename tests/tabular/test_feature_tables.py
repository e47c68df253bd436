import numpy as np
import pytest
from feature_kit import feature_rows, table_lines

from psrvet.errors import TableError
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.tables.feature_tables import is_feature_table, read_feature_table

FEATURES, LABELS = feature_rows(5, 7)
LINES = table_lines(FEATURES, LABELS)
HEADER = ",".join([*FEATURE_NAMES, "class"])
KAGGLE = ",".join(
    f" {statistic} of the {vector}"
    for vector in ("integrated profile", "DM-SNR curve")
    for statistic in ("Mean", "Standard deviation", "Excess kurtosis", "Skewness")
)
ARFF = ["% HTRU", "@RELATION x", *(f"@ATTRIBUTE '{n}' REAL" for n in HEADER.split(",")), "@DATA"]


def reordered(order):
    return ["\t".join(np.array(line.split(","))[order]) for line in [HEADER, *LINES]]


SPELLINGS = {
    "no header": "\n".join(LINES),
    "bare CR": "\r".join(LINES),
    "Kaggle": "\r\n".join([KAGGLE + ",target_class", *LINES]),
    "ARFF": "\n\n".join([*ARFF, "% a comment", *LINES]),
    "semicolons and decimal commas": "\n".join(LINES).replace(",", ";").replace(".", ","),
    "spaces": "\n".join(LINES).replace(",", "  "),
    "a title and empty rows": "\n".join(["\ufeffMy survey,,,", "", HEADER, ",,,,,,,,", *LINES]),
    "an unknown header": "\n".join(["a,b,c,d,e,f,g,h,i", *LINES]),
    "pandas's numbers": "\n".join(["0,1,2,3,4,5,6,7,8", *LINES]),
    "paths first": "\n".join(f"{n}.pfd,{line}" for n, line in enumerate(LINES)),
    "numbered columns": "\n".join([",".join(f"X{n}" for n in range(1, 9)) + ",Class", *LINES]),
    "an index": "\n".join([f",{HEADER}", *(f"{n},{line}" for n, line in enumerate(LINES))]),
    "trailing commas": "\n".join(line + ",," for line in LINES),
    "words for labels": "\n".join(x[:-1] + ["nonpulsar", "Pulsar"][int(x[-1])] for x in LINES),
    "columns reversed": "\n".join(reordered(slice(None, None, -1))),
    "kurtosis really first": "\n".join(reordered([0, 1, 3, 2, 4, 5, 7, 6, 8])),
}


@pytest.fixture
def written(tmp_path):
    def write(*lines):
        (tmp_path / "t.csv").write_text("\n".join(lines), newline="", encoding="utf-8")
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(written, spelling):
    path = written(SPELLINGS[spelling])
    table = read_feature_table(path)
    assert is_feature_table(path) and table.recipe is None
    assert (table.features == FEATURES).all() and (table.labels == LABELS).all()


def test_shuffled_columns_are_known_by_name_where_no_value_tells_skewness_from_kurtosis(written):
    path = written(",".join(FEATURE_NAMES[::-1]), "0.8,0.7,0.6,0.5,0.4,0.3,0.2,0.1")
    assert read_feature_table(path).features[0] == pytest.approx(np.arange(1, 9) / 10)


def test_a_gap_in_the_first_cell_does_not_shift_the_columns(written):
    table = read_feature_table(written("n/a,2,3,4,5,6,7,8,1", *LINES))
    assert np.isnan(table.features[0, 0]) and (table.features[1:] == FEATURES).all()


def test_pulsarfeaturelabs_csv_has_paths_and_no_labels(written):
    table = read_feature_table(
        written(*(f"{line[:-2]},%a,{n}.pfd" for n, line in enumerate(LINES)))
    )
    assert table.names[1] == "a,1.pfd" and (table.features == FEATURES).all()
    with pytest.raises(TableError, match="has no labels"):
        table.labelled()


@pytest.mark.parametrize("periods", [(5.0, 700.0), (0.005, 0.7)])
def test_periods_come_in_milliseconds(written, periods):
    rows = (f"{period},{line}" for period, line in zip(periods, LINES, strict=False))
    assert read_feature_table(written(f"Period,{HEADER}", *rows)).periods.tolist() == [5, 700]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("1,2,3,4,5,6,7,1e999,0", "dm_kurtosis of t.csv:13"),
        ("1,2,?,4,5,6,7,,0", "profile_skewness of t.csv:13"),
        ("1,2,three,4,5,6,7,8,0", "line 13: 'three' is not a number"),
        ("1,2,3,4,5,6,7,8,2", "line 13: unknown label '2'"),
        ("1,2,3,4,5", "line 13: 5 cells"),
        ("1,2,3,4,5,6,7,0", "line 13: 8 cells"),
        ("1,2,3,4,5,6,7,8,0,1", "line 13: 10 cells"),
    ],
)
def test_a_bad_row_is_named(written, line, cause):
    with pytest.raises(TableError, match=cause):
        read_feature_table(written(*LINES, line)).labelled()


@pytest.mark.parametrize(
    "text",
    ["", "path,label\na.pfd,1", "1,2,3\n4,5,6", ",".join("1" * 128), "path,label" + ",x,y" * 4],
)
def test_other_tables_are_not_taken_for_features(written, text):
    assert not is_feature_table(written(text))


@pytest.mark.parametrize(
    "name, rows, pulsars",
    [
        ("htru2.csv", 17_898, 1639),
        ("htru2_with_period.arff", 17_898, 1639),
        ("lotaas1.csv", 5053, 66),
    ],
)
def test_published_tables_are_read_whole(shared_data, name, rows, pulsars):
    table = read_feature_table(shared_data / "tables" / name).labelled()
    assert (len(table), table.labels.sum()) == (rows, pulsars)
    assert (table.features[:, 3] >= table.features[:, 2] ** 2 - 2.01).all()
