import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from psrvet.catalogue.reading import Catalogue
from psrvet.catalogue.records import Source
from psrvet.sifting.detections import Detections, measure
from psrvet.sifting.known import nearest_columns

NAN = np.nan
CLUSTER = Catalogue(
    [
        Source("A", 0.011, dm=240, ra=267.0, dec=-24.8),
        Source("B", 0.005, dm=238, ra=267.0, dec=-24.9),
        Source("front", 0.0051, dm=20, ra=267.0, dec=-24.7),
        Source("mains", 0.02, 1e-3, is_rfi=True),
    ]
)


def scattered(rng, count):
    return rng.uniform(0, 360, count), np.degrees(np.arcsin(rng.uniform(-1, 1, count)))


@given(st.integers(0, 1000))
def test_the_closest_pulsar_on_the_sky_is_astropys(seed):
    rng = np.random.default_rng(seed)
    there, here = scattered(rng, 3000), scattered(rng, 100)
    sources = [Source(f"{n}", 1, dm=500, ra=there[0][n], dec=there[1][n]) for n in range(3000)]
    catalogue = Catalogue(sources)
    folds = Detections(period=np.full(100, 0.5), score=1, dm=10, ra=here[0], dec=here[1])
    apart = SkyCoord(*here, unit="deg")[:, None].separation(SkyCoord(*there, unit="deg")).deg
    found = nearest_columns(measure(folds), catalogue)
    assert list(map(int, found["nearest"])) == apart.argmin(axis=1).tolist()
    assert found["nearest_separation"] == pytest.approx(apart.min(axis=1), abs=1e-4)
    assert (found["nearest_period"], found["nearest_dm"]) == (
        pytest.approx(-0.5),
        pytest.approx(-490),
    )


def test_in_a_cluster_or_without_a_position_the_nearest_is_the_most_alike():
    folds = Detections(
        period=[0.0052, 0.0052, 0.011], score=1, dm=239, ra=[267, NAN, 267], dec=-24.7
    )
    found = nearest_columns(measure(folds)._replace(source=np.array([-1, -1, 0])), CLUSTER)
    assert found["nearest"] == ["B", "B", "A"]
    assert found["nearest_separation"] == pytest.approx([0.2, NAN, 0.1], abs=1e-4, nan_ok=True)
    assert found["nearest_period"] == pytest.approx([2e-4, 2e-4, 0])
    assert found["nearest_dm"] == pytest.approx([1, 1, -1])


@pytest.mark.parametrize("sources", [[], CLUSTER.sources[3:]])
def test_a_catalogue_without_pulsars_has_no_nearest(sources):
    folds = Detections(period=[0.3, 0.3], score=1, ra=[10, NAN], dec=5)
    assert nearest_columns(measure(folds), Catalogue(sources)) == {}
