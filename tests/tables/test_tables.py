import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from psrvet.errors import TableError
from psrvet.formats.delimited import as_text, read_table
from psrvet.tables.writing import number_cells, rounded


def opened(folder, content, is_header=lambda names: "name" in names and "p_s" in names):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, is_header)


@pytest.mark.parametrize(
    "content",
    [
        "name,P (s)\na b,1.5\nc,2\n",
        "\ufeffNAME;p_s\r\na b;1,5\r\nc;2\r\n",
        "name\tP (s)\ra b\t1.5\rc\t2",
        'name   p_s\n"a b"   1.5\n  c 2  \n',
        "name|p_s\na b | 1.5\nc | 2\n",
        "Sources; second try, 2024\n\n# name,p_s\na b,1.5\n,\n# a remark\n\nc,2,\n",
        '"name","p_s"\n"a b","1,5"\n"name","p_s"\n"c","2"\n',
    ],
)
def test_every_way_of_saving_gives_the_same_cells(tmp_path, content):
    table = opened(tmp_path, content)
    rows = [(row.cells[0], table.number(row, table.column("p_s"))) for row in table.rows]
    assert rows == [("a b", 1.5), ("c", 2)]


@pytest.mark.parametrize("content", ["1.5,2.5\n3,4\n", "1,5;2,5\n3;4\n", "1.5 2.5\n3  4\n"])
def test_a_table_without_a_header_keeps_its_first_row(tmp_path, content):
    table = opened(tmp_path, content)
    values = [[table.number(row, column) for column in (0, 1)] for row in table.rows]
    assert (table.header, values) == ([], [[1.5, 2.5], [3, 4]])


def test_line_numbers_count_titles_gaps_and_quoted_line_breaks(tmp_path):
    table = opened(tmp_path, 'title\nname,p_s\n\n"a\nb",1\nc,2\n')
    assert [row.line for row in table.rows] == [4, 6]


@pytest.mark.parametrize(("text", "cause"), [('"1,234"', "ambiguous"), ("fast", "not a number")])
def test_a_doubtful_number_is_an_error_that_names_its_line(tmp_path, text, cause):
    table = opened(tmp_path, f"name,p_s\na,\nb,{text}\n")
    assert math.isnan(table.number(next(table.rows), 1))
    with pytest.raises(TableError, match=f"line 3.*{cause}"):
        table.number(next(table.rows), 1)


@pytest.mark.parametrize(
    "content", ["name,p_s\né,1".encode("latin-1"), "name".encode("utf-16-le"), b"x" * 2_000_000]
)
def test_what_is_not_utf8_text_is_refused_with_the_remedy(tmp_path, content):
    with pytest.raises(TableError, match=r"table\.csv.*CSV UTF-8"):
        opened(tmp_path, content)


@given(st.floats(-1e5, 1e5, width=32), st.sampled_from([".2f", ".10f", ".3g", ".12g"]))
def test_a_rounded_number_is_what_its_cell_reads_back_as(value, spec):
    kept = rounded(np.array([value]), spec)
    (cell,) = number_cells(kept, spec)
    assert float(cell) == pytest.approx(kept[0], rel=1e-15, abs=0)
    assert float(cell) == pytest.approx(value, rel=5.1e-3, abs=5.1e-3)


def test_a_spreadsheet_error_in_the_first_cell_is_not_a_comment(tmp_path):
    table = opened(tmp_path, "name,p_s\n#N/A,1\n#old,2\n#DIV/0!,3\n#NAME?,4\n")
    assert [row.cells[1] for row in table.rows] == ["1", "3", "4"]


def test_two_columns_of_one_name_are_not_chosen_between(tmp_path):
    with pytest.raises(TableError, match="two columns"):
        opened(tmp_path, "name,p_s,Name\na,1,b\n").column("name")


@given(st.lists(st.text("'=+-@#\t ,;\"a1", max_size=5).map(lambda text: text + "x"), max_size=9))
def test_guarded_text_is_no_formula_and_reads_back_unchanged(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("guard") / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("name", "n"), *((as_text(text), 1) for text in texts)])
    assert not any(as_text(text)[0] in "=+-@\t\r" for text in texts)
    assert [row.cells[0] for row in read_table(path, lambda names: "name" in names).rows] == texts


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "total", ["Total,2", "TOTAL:,1.5", ",Grand total", "Total (2 rows),", "Sum,2"]
)
def test_a_total_is_not_data_but_a_file_of_that_name_is(tmp_path, delimiter, total):
    text = f"path,label\ntotal.pfd,1\n{as_text('Total')},0\n{total}\n".replace(",", delimiter)
    (tmp_path / "t.csv").write_text(text)
    table = read_table(tmp_path / "t.csv", lambda names: "label" in names)
    assert [row.cells for row in table.rows] == [["total.pfd", "1"], ["Total", "0"]]
