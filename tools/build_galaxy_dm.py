"""Tabulate the YMW16 model's DM out to 25 kpc, and check the table at random positions.

Run: python tools/build_galaxy_dm.py

It needs pygedm, which has no wheels and does not import with today's SciPy, so psrvet ships these
numbers instead: micromamba create -n gedm -c conda-forge pygedm "scipy<1.14" "setuptools<70"
"""

import numpy as np
import pygedm
from astropy.coordinates import SkyCoord

from psrvet.catalogue.galaxy import GRID_FILE, LATITUDES, LONGITUDES, galaxy_dm

PARSECS = 25_000


@np.vectorize
def model_dm(longitude, latitude):
    return pygedm.dist_to_dm(longitude, latitude, PARSECS, method="ymw16")[0].value


np.save(GRID_FILE, model_dm(LONGITUDES % 360, LATITUDES[:, None]).astype(np.float16))

rng = np.random.default_rng(0)
for name, sine in (("the whole sky", 1), ("within 5 degrees of the plane", 0.087)):
    where = rng.uniform(0, 360, 2000), np.degrees(np.arcsin(rng.uniform(-sine, sine, 2000)))
    sky = SkyCoord(*where, unit="deg", frame="galactic").icrs
    error = np.abs(galaxy_dm(sky.ra.deg, sky.dec.deg) / model_dm(*where) - 1)
    print(f"{name}: median error {np.median(error):.2%}, 99% within {np.quantile(error, 0.99):.1%}")
