"""Painting a drawing as pixels. Pillow does it in a fraction of matplotlib's time."""

import io
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, PngImagePlugin

from psrvet.candidate import FloatArray
from psrvet.drawing.image_files import mark
from psrvet.drawing.layout import Drawing
from psrvet.drawing.panels import ACCENT, FRAME, INK, MUTED, PALETTE

# Everything is ink on white, so one palette holds every shade, and a PNG is a third of the work.
_INKS = (INK, MUTED, FRAME, ACCENT)
_TINTS = 32
_COLORS = np.concatenate(
    [PALETTE, *(np.linspace((255,) * 3, ImageColor.getrgb(ink), _TINTS) for ink in _INKS)]
).astype(np.uint8)
_OVERSAMPLING = 3
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}


def raster_bytes(drawing: Drawing, kind: str, command: str) -> bytes:
    """A PNG or JPEG file, which `images_of(command)` will know."""
    image = _painted(drawing)
    image.putpalette(_COLORS.tobytes())
    file = io.BytesIO()
    if kind == "png":
        metadata = PngImagePlugin.PngInfo()
        metadata.add_text("Software", mark(command))
        image.save(file, "png", pnginfo=metadata, compress_level=2)
    else:
        image.convert("RGB").save(file, "jpeg", comment=mark(command), quality=90)
    return file.getvalue()


def _painted(drawing: Drawing) -> Image.Image:
    top = drawing.height
    page = Image.new("L", (drawing.width, top))
    for box, shades in drawing.images:
        size = round(box.width), round(box.height)
        cells = Image.fromarray(shades[::-1]).resize(size, Image.Resampling.NEAREST)
        page.paste(cells, (round(box.left), round(top - box.bottom - box.height)))
    pen = ImageDraw.Draw(page)
    for color, points in drawing.strokes:
        points = points * (1, -1) + (0, top)
        is_slanted = np.diff(points, axis=0).all(axis=1).any()
        if is_slanted and color != ACCENT:
            corner = points.min(axis=0).astype(int) - 1
            _ink(page, _smooth_line(points - corner), color, *corner)
        else:  # Frames and ticks are sharper on whole pixels, and tints would fringe an image.
            pen.line(points.round().ravel().tolist(), _darkest(color), 1 + int(is_slanted))
    for text in drawing.texts:
        letters = _letters(text.text, text.size, text.bold, text.upright)
        left = text.x - letters.width * _ANCHORS[text.anchor]
        _ink(page, letters, text.color, round(left), round(top - text.y - letters.height / 2))
    return page


def _darkest(color: str) -> int:
    return len(PALETTE) + _TINTS * (_INKS.index(color) + 1) - 1


def _ink(page: Image.Image, cover: Image.Image, color: str, left: int, top: int) -> None:
    """`cover` says how much of each pixel is inked, from 0 to 255."""
    tints = np.asarray(cover) // (256 // _TINTS)
    shades = Image.fromarray(tints + np.uint8(_darkest(color) + 1 - _TINTS))
    page.paste(shades, (int(left), int(top)), Image.fromarray(tints > 0))


def _smooth_line(points: FloatArray) -> Image.Image:
    width, height = (points.max(axis=0).astype(int) + 2) * _OVERSAMPLING
    cover = Image.new("L", (int(width), int(height)))
    ImageDraw.Draw(cover).line((points * _OVERSAMPLING).ravel().tolist(), 255, _OVERSAMPLING + 1)
    return cover.reduce(_OVERSAMPLING)


@lru_cache(maxsize=1024)  # Most words and ticks are the same on every plot.
def _letters(text: str, size: int, bold: bool, upright: bool) -> Image.Image:
    font = _font(size, bold)
    cover = Image.new("L", (round(font.getlength(text)) + 1, sum(font.getmetrics())))
    ImageDraw.Draw(cover).text((0, 0), text, 255, font)
    return cover if upright else cover.transpose(Image.Transpose.ROTATE_90)


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """Matplotlib's own, found without importing it. Pillow also looks among the system's fonts."""
    package = Path(getattr(find_spec("matplotlib"), "origin", "")).parent
    path = package / "mpl-data/fonts/ttf" / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size, layout_engine=ImageFont.Layout.BASIC)
