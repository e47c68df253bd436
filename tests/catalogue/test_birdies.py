import pytest

from psrvet.catalogue.birdies import Birdie, birdie_files, read_birdies
from psrvet.errors import TableError


def listed(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_birdies(tmp_path / name)


def test_presto_gives_the_whole_width_and_peasoup_half(tmp_path):
    assert listed(tmp_path, "a.zaplist", "# mains\n50 0.2\nB 11.2 0.5\n") == [
        Birdie(50, 0.1),
        Birdie(11.2, 0.25, barycentric=True),
    ]
    assert listed(tmp_path, "a.txt", "50\t0.2\r\n\r\n") == [Birdie(50, 0.2)]


def test_birds_file_lists_harmonics_and_its_pulsars_are_no_birdies(tmp_path):
    assert listed(tmp_path, "a.birds", "60 0.2 2 1\nP J0437-4715 10\n7 1 2 0 1\n") == [
        Birdie(60, 0.1),
        Birdie(120, 0.2),
        Birdie(7, 0.5, barycentric=True),
        Birdie(14, 0.5, barycentric=True),
    ]


@pytest.mark.parametrize("line", ["50", "50,0 0,1", "-5 1", "5 nan", "5 1 1e9", "5 1 1 1 1 1"])
def test_a_line_that_is_no_birdie_is_named(tmp_path, line):
    with pytest.raises(TableError, match=r"a\.birds, line 2: .* is not a birdie"):
        listed(tmp_path, "a.birds", f"50 1\n{line}\n")


def test_written_lists_remove_the_same_frequencies(tmp_path):
    birdies = [Birdie(50.0, 0.125), Birdie(3.1875, 0.001)]
    files = birdie_files(birdies)
    assert [listed(tmp_path, name, text) for name, text in files.items()] == [birdies, birdies]
    assert "#" not in files["birdies.txt"]


def test_trapums_list_is_read_whole(shared_data):
    birdies = read_birdies(shared_data / "searches/birdies/trapum.birdies")
    assert len(birdies) == 28
