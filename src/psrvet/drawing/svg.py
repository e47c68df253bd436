"""Painting a drawing for a browser, which is far quicker without matplotlib."""

import base64
import io
from itertools import groupby
from operator import itemgetter

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import NDArray
from PIL import Image

from psrvet.drawing.layout import FONT_SIZE, Drawing
from psrvet.drawing.panels import MUTED, PALETTE


def to_svg(drawing: Drawing, label: str = "Diagnostic plot") -> Markup:
    """An `<svg>` element that needs no other file."""
    top, parts = drawing.height, []
    for box, image in drawing.images:
        parts.append(
            f'<image x="{box.left}" y="{top - box.bottom - box.height}" width="{box.width}" '
            f'height="{box.height}" preserveAspectRatio="none" href="{_png_address(image)}"/>'
        )
    for color, strokes in groupby(drawing.strokes, itemgetter(0)):
        path = "".join(
            "M" + " ".join(f"{x:.1f},{top - y:.1f}" for x, y in points.tolist())
            for _, points in strokes
        )
        parts.append(f'<path d="{path}" fill="none" stroke="{color}"/>')
    for x, y, text, anchor, upright, color, *_ in drawing.texts:
        place = f"translate({x:.1f} {top - y:.1f})" + ("" if upright else " rotate(-90)")
        style = f'text-anchor="{anchor}"' + f' fill="{color}"' * (color != MUTED)
        parts.append(f'<text transform="{place}" dy=".35em" {style}>{escape(text)}</text>')
    return svg_element(drawing.width, top, label, parts)


def svg_element(width: int, height: int, label: str, parts: list[str]) -> Markup:
    """It brings its own white paper, so that its ink shows on a page of any colour."""
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(label)}" font-size="{FONT_SIZE}" fill="{MUTED}" '
        'stroke-width="1.25" stroke-linejoin="round">'
        f'<rect width="{width}" height="{height}" fill="white"/>{"".join(parts)}</svg>'
    )


def data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _png_address(shades: NDArray[np.uint8]) -> str:
    image = Image.fromarray(np.ascontiguousarray(shades[::-1]))
    image.putpalette(PALETTE.tobytes())
    png = io.BytesIO()
    image.save(png, "png", compress_level=1)
    return data_address("image/png", png.getvalue())
