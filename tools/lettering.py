"""Made-up lines of a plot's text, drawn as the folding programs draw them and copied as people do.

In a text, `{` raises what follows and `}` lowers it, as PGPLOT's escapes do. `*` is a times sign.
"""

import io
import random
import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from HersheyFonts import HersheyFonts
from PIL import Image, ImageDraw, ImageFont

from psrvet.formats.plots.recogniser import MARGIN, Writing

LINES_A_PAGE = 12
HERSHEY_HEIGHT, HERSHEY_BASELINE = 21, 9
STROKE_FONTS = {"rowmans": 30, "timesr": 1, "rowmand": 1}
OUTLINE_FONTS = {
    "DejaVuSans": 8, "DejaVuSansMono": 9, "DejaVuSerif": 1, "DejaVuSans-Bold": 1,
    "STIXGeneral": 1, "Pillow's own": 2,
}  # fmt: skip
FILTERS = {
    Image.Resampling.LANCZOS: 6, Image.Resampling.BICUBIC: 4, Image.Resampling.BILINEAR: 4,
    Image.Resampling.BOX: 2, Image.Resampling.NEAREST: 1,
}  # fmt: skip
TELESCOPES = (
    "MeerKAT", "meerkat", "Parkes", "GBT", "GMRT", "uGMRT", "LOFAR", "FAST", "Arecibo", "MWA",
    "MWA128T", "Effelsberg", "Jodrell", "Lovell", "Nancay", "WSRT", "VLA", "CHIME", "SRT", "LWA1",
    "ATA", "Unknown", "Fake", "Geocenter", "Barycenter", "GB43m", "KAT-7", "NenuFAR", "MOST",
)  # fmt: skip
LABELS = (
    "BC P(ms)=", "TC P(ms)=", "DM=", "RAJ=", "DecJ=", "BC MJD =", "Centre freq(MHz) =", "l =",
    "Bandwidth(MHz) =", "b =", "NBin =", "NChan =", "NSub =", "TBin(ms) =", "TSub(s) =",
    "TSpan(s) =", "(DM; pc/cm{3}) =", "cm{3}) =", "P}topo{ (ms) =", "P'}bary{ (s/s) =", "Period",
    "Period (ms)", "Period -", "F0 -", "F1 (Hz/s) =", "(s) =", "S/N", "Epoch}bary{ =", "Corrn:",
    "P(Noise) <", "Tobs (s)", "True", "False",
)  # fmt: skip


def choose(weights):
    return random.choices(list(weights), list(weights.values()))[0]


def digits(fewest, most):
    """Runs of one digit are common, and are the hardest to count."""
    text = random.choices(string.digits, k=random.randint(fewest, most))
    if random.random() < 0.2:
        start, stop = sorted(random.randint(0, len(text)) for _ in range(2))
        text[start:stop] = random.choice("00000" + string.digits) * (stop - start)
    return "".join(text)


def number():
    whole = random.choice([digits(1, 1), digits(1, 3), digits(1, 5), "0"])
    fraction = "." + digits(1, 11) if random.random() < 0.88 else ""
    return random.choice(["", "", "", "-"]) + whole + fraction


def with_error(value):
    return value + random.choice([f"({digits(1, 2)})"] * 3 + [f"({digits(1, 1)}.{digits(1, 1)})"])


def with_exponent():
    value = random.choice(["", "-"]) + digits(1, 1) + random.choice(["", *["." + digits(1, 4)] * 5])
    power = random.choice([f"-{random.randint(1, 22)}"] * 6 + [random.choice("-+") + digits(1, 2)])
    if random.random() < 0.15:
        return f"{value}e{random.choice('--+')}{digits(2, 2)}"
    return with_error(value) + random.choice([f"e{power}", *[f"*10{{{power}}}"] * 2])


def angle():
    fraction = random.choice(["", "." + digits(1, 4), "." + digits(4, 4)])
    return random.choice(["", "", "-", "-", "+"]) + ":".join(digits(2, 2) for _ in "hms") + fraction


def word():
    letters = string.ascii_letters + string.ascii_lowercase + string.digits + "_-/,;'"
    return "".join(random.choices(letters, k=random.randint(1, 9)))


VALUES = {
    number: 22,
    lambda: with_error(number()): 22,
    with_exponent: 22,
    angle: 11,
    lambda: random.choice(["", "", "", "", "-"]) + digits(1, 4): 9,
    lambda: digits(1, 2) + "0" * random.randint(1, 3): 4,
    lambda: digits(5, 10): 2,
    lambda: f"{random.choice('ci')}fbf{digits(5, 5)}": 2,
    lambda: random.choice(TELESCOPES): 5,
    lambda: "N/A": 2,
    word: 4,
}


def made_up_line():
    before = random.choice([""] * 8 + ["= "] * 4 + ["- ", *[random.choice(LABELS) + " "] * 2])
    after = random.choice(
        [""] * 20 + [" (ms)", " (Hz)", " (", " ms", "F1", " " + random.choice(LABELS)]
    )
    return before + choose(VALUES)() + after


def placed(text):
    """Each character, with its size and how far it is raised, in digits' heights."""
    level = 0
    for letter in text:
        if letter in "{}":
            level += 1 if letter == "{" else -1
        else:
            yield letter, 0.75 ** abs(level), {-1: -12, 0: 0, 1: 16}[level] / HERSHEY_HEIGHT


@cache
def stroke_font(name):
    """Each character's width and its segments (segment x end x (x, y)), in digits' heights."""
    font = HersheyFonts()
    font.load_default_font(name)
    glyphs = {}
    for letter, glyph in font.all_glyphs.items():
        ends = np.reshape(list(glyph.lines), (-1, 2, 2)) - (glyph.left_offset, HERSHEY_BASELINE)
        glyphs[letter] = glyph.char_width / HERSHEY_HEIGHT, ends / HERSHEY_HEIGHT
    cross = np.array([[[4, -16], [18, -2]], [[18, -16], [4, -2]]])
    return glyphs | {"*": (22 / HERSHEY_HEIGHT, cross / HERSHEY_HEIGHT)}


def stroked(lines, height, shape):
    """As PGPLOT draws, into pixels or through PostScript. Returns the ink and each line's end."""
    font, segments, ends = stroke_font(choose(STROKE_FONTS)), [], []
    for text, x, y in lines:
        for letter, size, raised in placed(text):
            width, strokes = font[letter]
            segments.append(strokes * (size * height) + (x, y - raised * height))
            x += width * size * height
        ends.append(x)
    segments = np.concatenate(segments)
    if height < 8 and random.random() < 0.4:
        return thin_lines(segments, shape), ends
    if height < 14 and random.random() < 0.5:
        return pixel_lines(np.floor(segments), shape), ends
    finer = round(48 / height)
    if random.random() < 0.25:  # Ghostscript moves strokes onto whole pixels.
        segments = np.floor(segments) + 0.5
    ink = np.zeros(np.multiply(shape, finer), np.uint8)
    pen = max(round(random.uniform(0.03, 0.13) * height * finer), 1)
    cv2.polylines(ink, (segments * finer).astype(np.int32), False, 255, pen)
    ink = cv2.resize(ink, shape[::-1], interpolation=cv2.INTER_AREA)
    if height > 7.5 and random.random() < 0.5:
        ink = np.uint8(255) * (ink > random.uniform(0, 0.4) * ink.max())
    return ink, ends


def thin_lines(segments, shape):
    """Ghostscript inks a pixel where a segment crosses its middle, so the shortest vanish."""
    starts, steps = segments[:, :1], np.diff(segments, axis=1)
    major = np.abs(steps).argmax(axis=2, keepdims=True)
    first, length = (np.take_along_axis(each, major, 2) for each in (starts, steps))
    middles = np.floor(first) + 0.5 + np.sign(length) * np.arange(np.abs(length).max() + 2)[:, None]
    along = (middles - first) / length
    x, y = (starts + steps * along)[((along >= 0) & (along <= 1))[..., 0]].astype(int).T
    ink = np.zeros(shape, np.uint8)
    ink[y, x] = 255
    return ink


def pixel_lines(segments, shape):
    """PGPLOT's drivers step along each segment, and round either down or to the nearest pixel."""
    starts, steps = segments[:, :1], np.diff(segments, axis=1)
    lengths = np.maximum(np.abs(steps).max(axis=2, keepdims=True), 1)
    along = np.minimum(np.arange(lengths.max() + 1)[:, None], lengths - random.randint(0, 1))
    rounding = random.choice([(0.5, 0.5), (0, 0), (0, 0.999), (0.999, 0), (0.999, 0.999)])
    x, y = (starts + steps * along / lengths + rounding).astype(int).T
    ink = np.zeros(shape, np.uint8)
    ink[y, x] = 255
    return ink


@cache
def outline_font(name, size):
    if name == "Pillow's own":
        return ImageFont.load_default(size)
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def outline_glyph(name, size, letter):
    """Its ink, with the origin at (size, size), and its width."""
    font, ink = outline_font(name, size), Image.new("L", (3 * size, 2 * size))
    ImageDraw.Draw(ink).text((size, size), letter, 255, font, "ls")
    return ink, font.getlength(letter)


def typeset(lines, height, shape):
    """As matplotlib and giza draw."""
    name, ink, ends = choose(OUTLINE_FONTS), Image.new("L", shape[::-1]), []
    em = height * 100 / -outline_font(name, 100).getbbox("0", anchor="ls")[1]
    signs = {"*": "\N{MULTIPLICATION SIGN}", "-": random.choice("--\N{MINUS SIGN}")}
    if name == "Pillow's own":
        signs = {"*": "x"}
    spacing = random.uniform(0.94, 1.06)
    for text, x, y in lines:
        for letter, scale, raised in placed(text):
            size = round(em * scale)
            glyph, width = outline_glyph(name, size, signs.get(letter, letter))
            ink.paste(255, (round(x) - size, round(y - 0.8 * raised * height) - size), glyph)
            x += width * spacing
        ends.append(x)
    return np.array(ink), ends


def copied(page, height):
    """Perhaps shrunk, stretched and compressed."""
    if random.random() < (0.7 if height > 7 else 0.4):
        scale = min(3.9 * 3 ** random.random() / height, 1.1)
        size = round(page.width * scale * random.uniform(0.9, 1.1)), round(page.height * scale)
        page = page.resize(size, choose(FILTERS))
    if random.random() < 0.5:
        page.save(stream := io.BytesIO(), "JPEG", quality=random.randint(20, 95))
        page = Image.open(stream)
    return np.asarray(page)


def page_of_lines():
    """Yield the text and the `Writing` of each line, cut out about as well as a layout does."""
    height = 6 * 3 ** random.random() ** 1.4
    step = height * random.choice([random.uniform(1.5, 2.1), random.uniform(1.8, 3), 3])
    texts = [made_up_line() for _ in range(LINES_A_PAGE)]
    lines = [
        (text, height * random.uniform(2, 5), height * 3 + row * step + random.random())
        for row, text in enumerate(texts)
    ]
    shape = int(6 * height + len(lines) * step), int(height * (1.25 * max(map(len, texts)) + 8))
    ink, ends = (stroked if random.random() < 0.73 else typeset)(lines, height, shape)
    for _, x, y in random.sample(lines, 2):  # Ticks and frames reach into some lines.
        tick = int(x + random.uniform(0, 12) * height)
        top = int(y + random.uniform(-0.3, 0.6) * height)
        ink[top : top + int(0.6 * height), tick : tick + 1] = 255
        ink[int(y + random.uniform(0.4, 1.2) * height)] |= random.choice([0, 0, 255])
    pixels = copied(Image.fromarray(255 - ink), height)
    down, across = np.divide(pixels.shape, shape)
    for (text, start, y), end in zip(lines, ends, strict=True):
        taken_height = height * random.uniform(0.87, 1.13)
        baseline = y + random.gauss(0, 0.07) * height
        top, bottom = baseline - (1 + MARGIN) * taken_height, baseline + MARGIN * taken_height
        # Margins of any width, or a blank one would give away a sign that has faded.
        if text.startswith("= "):
            left = start + height * random.uniform(-0.3, 0.75)
        else:
            left = start - height * random.uniform(0, random.choice([0.3, 1.9, 1.9]))
        right = end + height * random.uniform(-0.15, random.choice([0.3, 1.3, 1.3]))
        crop = pixels[round(top * down) : round(bottom * down)]
        crop = crop[:, int(left * across) : int(right * across) + 1]
        spelled = "".join(letter for letter, _, _ in placed(text)).replace("*", "x")
        yield spelled, Writing(crop, 0.92 * height * across * random.uniform(0.8, 1.12))
