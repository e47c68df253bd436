"""Diagnostic plots drawn from the folding programs' own viewports, in another typeface.

A page is a list of marks in fractions of the page, y upwards. `png` and `postscript` draw it.
"""

import io
from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont
from plain_folds import plain_cube

PREPFOLD_SIZE = (1435, 1109)


class Text(NamedTuple):
    x: float
    y: float
    words: str
    height: float
    anchor: str = "ls"
    turned: bool = False


class Cells(NamedTuple):
    box: tuple
    colours: np.ndarray
    """The first row is at the bottom."""
    clip: tuple | None = None


def panels(snr=40, shape=(32, 16, 64), **options):
    cube = plain_cube(snr, shape=shape, **options)
    return cube.sum(axis=1), cube.sum(axis=0)


def coloured(panel, colour_map):
    return colormaps[colour_map]((panel - panel.min()) / np.ptp(panel), bytes=True)[..., :3]


def ticks(box, side, ends, values, away, height, turned=True):
    left, right, bottom, top = box
    for value in values:
        along = (value - ends[0]) / (ends[1] - ends[0])
        if side == "bottom":
            yield Text(left + along * (right - left), bottom - away, f"{value:g}", height, "ms")
        else:
            x = left - away if side == "left" else right + away
            y = bottom + along * (top - bottom)
            yield Text(x, y, f"{value:g}", height, "ms" if turned else "rm", turned)


def prepfold(subints, subbands=None, *, old=False, **printed):
    """Old plots have no position, so the lines under it stand one higher."""
    printed = {
        "topo": "38.790961(12)", "bary": "38.792214(12)", "folded": "38.79090000",
        "pdot": "-6.85(33)x10-10", "pdot_bary": "-6.86(33)x10-10", "dm": "157.024",
    } | printed  # fmt: skip
    small, time = 0.0112, (0.06, 0.27, 0.09, 0.68)
    left = [(0.371, 1, "Parkes"), (0.378, 2, "57216.96241702436"), (0.378, 3, "57216.96622397919")]
    left += [(0.419, 4, "6.4e-05"), (0.419, 5, "16777216"), (0.419, 8, str(subints.shape[1]))]
    right = [(0.539, 4, "P (ms)"), (0.638, 4, printed["topo"]), (0.867, 4, printed["bary"])]
    right += [(0.638, 5, printed["pdot"]), (0.867, 5, printed["pdot_bary"])]
    dm = printed["dm"] if subbands is not None else "N/A"
    right += [(0.709, 3, f"= {dm}") if old else (0.715, 3, f"pc/cm3) = {dm}")]
    position = [] if old else [(0.609, 0, "18:24:32.0077"), (0.848, 0, "-00:52:10.7710")]
    rows = [*left, *position, *((x, row - old, words) for x, row, words in right)]
    page = [Cells(time, coloured(np.tile(subints, 2), "gray_r")), time]
    page += [Text(x, 0.9183 - 0.021667 * row, words, small) for x, row, words in rows]
    page += ticks(time, "left", (0, 1073.74), (500, 1000), 0.007, 0.0128)
    label = f"Period - {printed['folded']} (ms)"
    if subbands is None:
        frames = [(0.27, 0.39, 0.09, 0.68), (0.51, 0.82, 0.49, 0.63), (0.82, 0.93, 0.09, 0.49)]
        return [*page, *frames, (0.51, 0.82, 0.09, 0.49), Text(0.665, 0.042, label, 0.0128, "ms")]
    band, curve = (0.44, 0.66, 0.3, 0.68), (0.44, 0.66, 0.09, 0.22)
    page += [Cells(band, coloured(np.tile(subbands, 2), "gray_r")), band, curve]
    page += [(0.27, 0.36, 0.09, 0.68), (0.74, 0.94, 0.58, 0.68), (0.74, 0.94, 0.41, 0.51)]
    page += [(0.74, 0.94, 0.09, 0.29), Text(0.84, 0.0515, label, small, "ms")]
    page += ticks(band, "right", (1182, 1582), (1200, 1300, 1400, 1500), 0.0215, small)
    return [*page, *ticks(curve, "bottom", (130, 185), (140, 160, 180), 0.021, small)]


def pulsarx(subints, subbands, colour_map="viridis", **printed):
    printed = {
        "title": "0.0064945248(60)", "P0": "0.0064945248(60)", "F0": "153.97585(14)",
        "P1": "2.72(18)e-9", "F1": "-6.44(43)e-5",
        "dm_title": "55.35(21)", "DM": "55.35(21)",
    } | printed  # fmt: skip
    time, band = (0.08, 0.38, 0.08, 0.42), (0.08, 0.38, 0.42, 0.76)
    page = []
    for box, panel in ((time, subints), (band, subbands)):
        across, up = 0.15 / (2 * panel.shape[1] - 1), 0.17 / (len(panel) - 1)
        outer = np.add(box, (-across, across, -up, up))
        page.append(Cells(outer, coloured(np.tile(panel, 2), colour_map), box))
    curve = (0.48, 0.78, 0.08, 0.2)
    page += [time, band, (0.08, 0.38, 0.76, 0.96), (0.48, 0.98, 0.76, 0.96), curve]
    page += [(0.48, 0.78, 0.6, 0.72), (0.48, 0.78, 0.24, 0.52), (0.86, 0.98, 0.24, 0.52)]
    table = [
        (0.587, 0, "MeerKAT"), (0.558, 1, "cfbf00413"), (0.535, 2, "17:00:00"),
        (0.546, 3, "-40:00:00"), (0.564, 4, printed["P0"]), (0.582, 5, printed["P1"]),
        (0.603, 6, printed["DM"]), (0.547, 8, "18.88"), (0.818, 1, "60060.2500000000"),
        (0.803, 3, "1.460845"), (0.793, 4, printed["F0"]), (0.811, 5, printed["F1"]),
        (0.838, 8, "60060.250970904"),
    ]  # fmt: skip
    page += [Text(x, 0.942 - 0.022 * row, words, 0.0096) for x, row, words in table]
    titles = [(0.595, 0.732, "title"), (0.64, 0.212, "dm_title")]
    page += [Text(x, y, printed[name], 0.0112) for x, y, name in titles]
    page += ticks(time, "left", (0, 162), (50, 100, 150), 0.012, 0.0112)
    page += ticks(band, "left", (860, 1700), (1000, 1200, 1400, 1600), 0.012, 0.0112)
    return [*page, *ticks(curve, "bottom", (29, 82), (40, 60, 80), 0.021, 0.0112)]


def pdmp(subints, subbands, digit=0.0112):
    """Folded at 100 ms and DM 80, where the best values are 100.005 ms and DM 90. 400 s long."""
    page = []
    for left, panel in ((0.05, subints), (0.55, subbands)):
        box = (left, left + 0.4, 0.35, 0.57)
        outer = (left, left + 0.4 * 2 / 1.2, 0.35, 0.57)
        page += [Cells(outer, coloured(np.tile(panel, 2), "afmhot"), box), box]
    header = [
        "BC P(ms)= 100.003000000 TC P(ms)= 100.000000000 DM= 80.000 RAJ= 19:31:44.04 "
        "DecJ= -37:06:00.1",
        "BC MJD = 56844.765730 Centre freq(MHz) = 1382.000 Bandwidth(MHz) = -400 l = 1.858",
        f"NBin = {subints.shape[1]} NChan = 16 TSpan(s) = 400.000",
    ]
    page += [Text(0.01, 0.9533 - 0.0209 * row, line, digit) for row, line in enumerate(header)]
    results = [
        (0.28, 0, "100.008000150"), (0.565, 0, "100.005000000"), (0.565, 1, "0.005000000"),
        (0.707, 0, "90.000"), (0.707, 1, "10.000"), (0.945, 0, "9.999200049"), (0.89, 3, "36.83"),
    ]  # fmt: skip
    page += [Text(x, 0.2745 - 0.0177 * row, words, digit, "rs") for x, row, words in results]
    return [*page, (0.05, 0.45, 0.68, 0.86)]


def riptide(subints):
    image, curve = (0.32, 0.992, 0.57, 0.915), (0.035, 0.28, 0.137, 0.482)
    shown = np.hstack([subints, subints[:, : subints.shape[1] // 2]])[::-1]
    table = {
        "Period": "1187.976006", "DM": "42.50", "Width": "4", "Duty cycle": "3.15", "S/N": "27.6",
        "Source": "field", "RA": "17:00:00.00", "Dec": "-40:00:00.00", "MJD": "60030.250000",
        "UTC": "2023-03-27 06:00:00",
    }  # fmt: skip
    page = [Cells(image, coloured(shown, "Greys")), image, curve, (0.32, 0.992, 0.137, 0.482)]
    for row, (name, value) in enumerate(table.items()):
        y = 0.86 - 0.0362 * row
        page += [Text(0.035, y, name, 0.0225), Text(0.231, y, value, 0.0225, "rs")]
    page += ticks(image, "left", (168, 0), (50, 100, 150), 0.005, 0.0225, turned=False)
    return [*page, *ticks(curve, "bottom", (10, 70), (20, 40, 60), 0.045, 0.0225)]


def restyled_riptide(subints, colour_map):
    image = (0.052, 0.982, 0.062, 0.224)
    shown = np.hstack([subints, subints[:, : subints.shape[1] // 2]])[::-1]
    page = [Cells(image, coloured(shown, colour_map)), image]
    page += [(0.052, 0.28, 0.779, 0.983), (0.052, 0.28, 0.273, 0.771)]
    page += [(0.319, 0.982, 0.568, 0.983), (0.319, 0.982, 0.273, 0.561)]
    columns = {
        0.624: ["17:00:00.0000", "-40:00:00.0000", "60030.250000", "2023-03-27", "FAST"],
        0.962: ["1187.976006", "42.500", "4", "3.15", "27.60", "168.00", "True"],
    }
    for x, values in columns.items():
        for row, value in enumerate(values):
            page.append(Text(x, 0.879 - 0.0356 * row, value, 0.012, "rs"))
    return page


@cache
def _font(size):
    return ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)


def _lettering(page, size):
    layer = Image.new("L", size)
    for x, y, words, height, anchor, turned in (mark for mark in page if isinstance(mark, Text)):
        font, x, y = _font(height * size[1] / 0.729), x * size[0], (1 - y) * size[1]
        if turned:
            patch = Image.new("L", (120, 120))
            ImageDraw.Draw(patch).text((60, 60), words, 255, font, anchor)
            layer.paste(255, (round(x) - 60, round(y) - 60), patch.rotate(90))
        else:
            ImageDraw.Draw(layer).text((x, y), words, 255, font, anchor)
    return layer


def picture(page, size=PREPFOLD_SIZE, *, dark=False):
    ink, (width, height) = "white" if dark else "black", size
    canvas = np.full((height, width, 3), 0 if dark else 255, np.uint8)
    xs, ys = (np.arange(width) + 0.5) / width, 1 - (np.arange(height) + 0.5) / height
    for box, colours, clip in (mark for mark in page if isinstance(mark, Cells)):
        left, right, bottom, top = box if clip is None else clip
        across, down = (xs > left) & (xs < right), (ys > bottom) & (ys < top)
        columns = ((xs[across] - box[0]) / (box[1] - box[0]) * colours.shape[1]).astype(int)
        rows = ((ys[down] - box[2]) / (box[3] - box[2]) * len(colours)).astype(int)
        canvas[np.ix_(down, across)] = colours[np.ix_(rows, columns)]
    image = Image.fromarray(canvas)
    for left, right, bottom, top in (mark for mark in page if type(mark) is tuple):
        corners = (left * width, (1 - top) * height, right * width, (1 - bottom) * height)
        ImageDraw.Draw(image).rectangle([int(corner) for corner in corners], outline=ink)
    image.paste(ink, mask=_lettering(page, size))
    return image


def saved(image, kind="PNG", **options):
    image.save(stream := io.BytesIO(), kind, compress_level=1, **options)
    return stream.getvalue()


def png(page, size=PREPFOLD_SIZE, **options):
    return saved(picture(page, size, **options))


_PROLOGUE = """%!PS-Adobe-3.0 EPSF-3.0
%%Creator: PGPLOT [PSDRIV 6.6]
/L {moveto rlineto currentpoint stroke moveto} def
/C {rlineto currentpoint stroke moveto} def
/LW {5 mul setlinewidth} def
/K {3 {1024 div 3 1 roll} repeat setrgbcolor} def
/PGPLOT save def
0.072 0.072 scale 8270 250 translate 90 rotate 1 setlinecap
%%EndPageSetup
0 0 0 K 2 LW"""


def postscript(page):
    """As PGPLOT's driver writes it. Letters are filled in with strokes."""
    scale, lines = np.array([10250, 10250, 7920, 7920]), [_PROLOGUE]
    for box, colours, _ in (mark for mark in page if isinstance(mark, Cells)):
        left, right, bottom, top = np.round(box * scale).astype(int)
        (rows, columns, _), width, height = colours.shape, right - left, top - bottom
        across, up = columns / width, rows / height
        lines += [
            f"gsave newpath\n{left} {bottom} moveto {width} 0 rlineto 0 {height} rlineto",
            f"{-width} 0 rlineto closepath clip\n/picstr {columns} string def",
            f"{columns} {rows} 8 [\n {across:.3E} 0.000E+00 0.000E+00 {up:.3E} "
            f"{-left * across:.3E} {-bottom * up:.3E} ]",
            "{currentfile picstr readhexstring pop} false 3 colorimage",
            colours.tobytes().hex("\n", 60).upper(),
            "grestore",
        ]
    for box in (mark for mark in page if type(mark) is tuple):
        left, right, bottom, top = np.round(box * scale).astype(int)
        width, height = right - left, top - bottom
        lines.append(f"{width} 0 {left} {bottom} L 0 {height} C {-width} 0 C 0 {-height} C")
    edges = np.diff(np.asarray(_lettering(page, (2050, 1584))) > 170, axis=1, prepend=0)
    (rows, starts), stops = np.nonzero(edges > 0), np.nonzero(edges < 0)[1]
    strokes = zip(5 * (stops - starts - 1), 5 * starts + 2, 7918 - 5 * rows, strict=True)
    lines += ["1 LW", *(f"{length} 0 {x} {y} L" for length, x, y in strokes)]
    return "\n".join([*lines, "PGPLOT restore showpage\n%%EOF\n"]).encode()
