"""The shortlist's page says what its table holds."""

from report_kit import shortlist_of, words_of
from review_kit import MARKUP

from psrvet.review.shortlist import shortlist_page


def test_it_gives_both_period_ranges_and_the_catalogues_position(tmp_path):
    text = words_of(shortlist_page(shortlist_of(tmp_path), {}))
    for words in (
        "Period 12.300000(25) ms, barycentric",
        "Period 12.28 ms to 12.32 ms At the telescope 12.2787 ms to 12.3213 ms",
        "Position 06:40:00.00 +05:00:00.0 In the catalogue 06:40:00.00 +08:00:00.0, 3.00° away",
        "Seen in 3 beams, 1 epoch",
        "named from psrcat.db@b627096d",
    ):
        assert words in text


def test_without_a_catalogue_it_says_so_and_leaves_out_what_is_not_known(tmp_path):
    unknown = dict.fromkeys(("known", "catalogue", "known_ra", "ra", "period_topo_min", "pepoch"))
    text = words_of(shortlist_page(shortlist_of(tmp_path, **unknown), {}))
    assert "No catalogue was used" in text and "nan" not in text.split()
    assert "In the catalogue" not in text and "At the telescope" not in text


def test_confirmations_and_non_detections_stand_under_their_signal(tmp_path):
    table = shortlist_of(tmp_path)
    missed, seen = "not detected on MJD 60001", "confirmed on MJD 60002"
    page = shortlist_page(table, {table.name[0]: [missed], "another": [seen]})
    assert missed in page and seen not in page and "tag confirmed" not in page
    assert "tag confirmed" in shortlist_page(table, {table.name[0]: [seen, missed]})


def test_a_users_text_stays_text(tmp_path):
    texts = dict.fromkeys(("name", "why", "notes", "origin", "known", "orbit"), (MARKUP,))
    page = shortlist_page(shortlist_of(tmp_path, **texts, files=["javascript:alert(1)"]), {})
    assert "<img" not in page and 'href="javascript' not in page
