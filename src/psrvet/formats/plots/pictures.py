"""From a plot's bytes to its pixels."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from PIL import Image

from psrvet.formats.checks import Buffer, Refusal
from psrvet.formats.images import MAX_PIXELS
from psrvet.formats.plots.extra import NEEDS_EXTRA, can_read_plots
from psrvet.formats.plots.postscript import Raster, render


class Picture(NamedTuple):
    pixels: np.ndarray
    """Row x column x red, green and blue. A fourth channel means nothing."""
    rasters: tuple[Raster, ...] = ()
    """The exact cells of its images, which only PostScript keeps."""
    see_through: bool = False
    """Whether it had no background, and was given one."""

    @property
    def image(self) -> Image.Image:
        return Image.fromarray(self.pixels[..., :3])


def decode(data: Buffer) -> Picture:
    if data[:2] == b"%!":
        return Picture(*render(bytes(data)))
    too_large = Refusal(f"past the limit of {MAX_PIXELS:,} pixels for a plot")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            return _opaque(_pixels(image, data))
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise Refusal("damaged picture (its header makes no sense); copy it again") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise Refusal(f"truncated or damaged picture ({error!s:.100}); copy it again") from None


def displayable(data: bytes, longest_side: int | None) -> tuple[bytes, str, int, int]:
    """As a browser can show it: its bytes, media type, width and height."""
    if data[:2] == b"%!" and not can_read_plots():
        raise Refusal(NEEDS_EXTRA)
    picture = decode(data)
    image = picture.image
    kind = "JPEG" if data[:2] == b"\xff\xd8" else "PNG"
    too_long = longest_side is not None and max(image.size) > longest_side
    if longest_side and too_long:
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    if too_long or not data.startswith((b"\x89PNG", b"\xff\xd8")) or picture.see_through:
        image.save(stream := io.BytesIO(), kind, quality=90, compress_level=3)
        data = stream.getvalue()
    return data, f"image/{kind.lower()}", *image.size


def _pixels(image: Image.Image, data: Buffer) -> np.ndarray:
    has_clear_colour = "transparency" in image.info
    mode = "RGBA" if has_clear_colour or "A" in image.getbands() else "RGB"
    if image.format == "PNG" and not has_clear_colour and can_read_plots():
        import pyspng

        return np.asarray(pyspng.load(bytes(data), mode))  # In half of Pillow's time.
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert(mode))


def _opaque(pixels: np.ndarray) -> Picture:
    """A plot with no background needs the one against which its pen shows."""
    if pixels[..., 3:].min(initial=255) == 255:
        return Picture(pixels)
    image = Image.fromarray(pixels)
    alpha = image.getchannel("A")
    tones = image.convert("L").histogram(alpha)
    white_pen = sum(tones[-8:]) > 20 * sum(tones[:8]) and alpha.histogram()[0] > sum(tones)
    paper = Image.new("RGB", image.size, "black" if white_pen else "white")
    paper.paste(image, mask=alpha)
    return Picture(np.asarray(paper), see_through=True)
