"""Where the telescopes are, under the names and codes that their files use."""

import re
from typing import NamedTuple

from psrvet.errors import UsageError


class Site(NamedTuple):
    """100 m matters to a period by 2e-11, so the dishes of one observatory share a site."""

    name: str
    longitude: float
    """Degrees east."""
    latitude: float
    height: float
    """Metres."""


# A code of one character is TEMPO's. Those that mean another site to TEMPO2 are left out.
_OTHER_NAMES = {
    Site("Arecibo", -66.753, 18.344, 450): "ao 3 arecibo305m",
    Site("ATA", -121.473, 40.818, 1280): "hcro allentelescopearray",
    Site("ATCA", 149.579, -30.313, 240): "narrabri",
    Site("ASKAP", 116.637, -26.696, 380): "",
    Site("CHIME", -119.624, 49.321, 560): "ch drao",
    Site("Effelsberg", 6.884, 50.525, 420): "ef eff effix effelsbergasterix g",
    Site("FAST", 106.857, 25.653, 1110): "fa",
    Site("GBT", -79.840, 38.433, 820): "gb 1 greenbank nraogbt gb140 gb140ft gb43m nrao20 gb20 "
    "gb20m",
    Site("GMRT", 74.057, 19.093, 500): "gm r ugmrt",
    Site("Goldstone", -116.890, 35.426, 1000): "gs dss14",
    Site("Hartebeesthoek", 27.685, -25.890, 1420): "hart hartrao",
    Site("Hobart", 147.439, -42.805, 50): "ho hob",
    Site("IAR", -58.140, -34.866, 20): "iar1 iar2 iara1 iara2",
    Site("Jodrell", -2.309, 53.237, 180): "jb 8 jbo jodrellbank lovell jbdfb jbodfb jbafb jboafb "
    "jbroach jboroach jbmk2 jbmkii jb42 jb42ft",
    Site("KAT-7", 21.411, -30.721, 1040): "k7",
    Site("LOFAR", 6.870, 52.915, 50): "lf t",
    Site("LWA1", -107.628, 34.069, 2130): "lwa lw x",
    Site("LWA-SV", -106.882, 34.352, 1480): "",
    Site("Medicina", 11.647, 44.522, 30): "northerncross",
    Site("MeerKAT", 21.444, -30.711, 1090): "mk m",
    Site("Molonglo", 149.425, -35.371, 740): "most mo utmost",
    Site("MWA", 116.671, -26.703, 380): "mw",
    Site("Nancay", 2.197, 47.374, 190): "nc ncy f nrt nuppi ncyobs nenufar fr606",
    Site("Nanshan", 87.178, 43.472, 2030): "ns uao urumqi",
    Site("Ooty", 76.666, 11.383, 2240): "ort",
    Site("Parkes", 148.264, -32.998, 410): "pk pks 7 murriyang",
    Site("SRT", 9.245, 39.493, 670): "sr z sardinia",
    Site("Tianma", 121.136, 31.092, 50): "shao tmrt",
    Site("Tidbinbilla", 148.981, -35.402, 690): "dss43 tid43",
    Site("UTR-2", 36.941, 49.638, 150): "",
    Site("VLA", -107.618, 34.079, 2120): "vl jvla evla",
    Site("WSRT", 6.633, 52.915, 70): "ws i westerbork apertif",
    # LOFAR's stations abroad.
    Site("DE601", 6.884, 50.523, 360): "",
    Site("DE602", 11.287, 48.501, 500): "",
    Site("DE603", 11.710, 50.979, 380): "",
    Site("DE604", 13.016, 52.438, 80): "",
    Site("DE605", 6.423, 50.897, 140): "",
    Site("DE609", 9.969, 53.698, 70): "",
    Site("FI609", 20.761, 69.071, 520): "kaira",
    Site("IE613", -7.922, 53.095, 100): "ilofar",
    Site("LV614", 21.855, 57.553, 60): "",
    Site("PL610", 17.074, 52.276, 120): "",
    Site("PL611", 20.489, 49.965, 300): "",
    Site("PL612", 20.590, 53.593, 170): "",
    Site("SE607", 11.931, 57.399, 40): "",
    Site("UK608", -1.434, 51.144, 180): "",
}


def _spelled(name: str) -> str:
    return re.sub(r"[\W_]|(lba|lbh|hba)$", "", name.casefold().replace("ç", "c"))


_SITE_OF_NAME = {
    _spelled(name): site
    for site, others in _OTHER_NAMES.items()
    for name in (site.name, *others.split())
}


def site_of(telescope: str) -> Site | None:
    return _SITE_OF_NAME.get(_spelled(telescope))


def checked_telescope(name: str | None) -> str:
    """What the user gave as `--telescope`, or nothing."""
    if name and not site_of(name):
        known = ", ".join(site.name for site in _OTHER_NAMES)
        raise UsageError(f"--telescope {name}: its site is not known; these are: {known}")
    return name or ""
