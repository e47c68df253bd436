"""A picture in which a layout has been found, set upright."""

from dataclasses import dataclass

import cv2
import numpy as np

from psrvet.formats.checks import NOT_A_PLOT, NotACandidate, Refusal
from psrvet.formats.plots.description import PAGE, Box, Layout, Line, Panel
from psrvet.formats.plots.frames import Match, find_layout
from psrvet.formats.plots.pictures import Picture
from psrvet.formats.plots.postscript import Raster

CROPPED = "a cropped {} plot; score the whole picture"
TOO_SMALL = "a {} plot too small to read ({:,.0f} pixels across); score a larger copy"
# Of a panel's pixels, more than this share are not paper. A graph's line covers far fewer.
_SHADED = 0.5


@dataclass(frozen=True)
class Sheet:
    match: Match
    pixels: np.ndarray
    grey: np.ndarray
    rasters: tuple[Raster, ...]

    @property
    def layout(self) -> Layout:
        return self.match.layout

    def place(self, box: Box, frame: str = "") -> Box:
        """A described box in pixels, moved with a frame or else with the page."""
        if frame:
            return box.moved(self.layout.frames[frame], self.match.frames[frame])
        return box.moved(PAGE, self.match.page)

    def box_of(self, panel: Panel) -> Box:
        return self.place(panel.box or self.layout.frames[panel.frame], panel.frame)

    def holds(self, box: Box) -> bool:
        """Whether this box of pixels is wholly in the picture."""
        height, width = self.grey.shape
        return min(box.left, box.top, width - box.right, height - box.bottom) > -1

    def require(self, line: Line) -> None:
        """Refuse the plot if the text that should be here has been cut off."""
        if not self.holds(self.place(line.box, line.frame)):
            raise Refusal(CROPPED.format(self.layout.name))

    def writing(self, box: Box) -> np.ndarray:
        """A box of pixels as dark on light. What lies off the picture is blank."""
        left, top, right, bottom = map(round, box)
        crop = np.full((max(bottom - top, 1), max(right - left, 1)), 255, np.uint8)
        part = self.grey[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
        row, column = max(-top, 0), max(-left, 0)
        target = crop[row : row + part.shape[0], column : column + part.shape[1]]
        target[:] = 255 - part if self.match.dark else part
        return crop


def find_sheet(picture: Picture, layouts: tuple[Layout, ...]) -> Sheet:
    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    match = find_layout(grey, layouts)
    names = ", ".join(dict.fromkeys(layout.name for layout in layouts))
    unknown = f"{NOT_A_PLOT} in a known layout ({names}), or too cropped or too small to tell"
    if match is None:
        raise NotACandidate(unknown)
    turns = match.quarter_turns
    rasters = () if turns else picture.rasters
    sheet = Sheet(match, np.rot90(picture.pixels, turns), np.rot90(grey, turns), rasters)
    if match.cropped and not _shows_a_panel(sheet):
        raise NotACandidate(unknown)
    if match.cropped:
        raise Refusal(CROPPED.format(match.layout.name))
    if match.page.width < match.layout.smallest:
        raise Refusal(TOO_SMALL.format(match.layout.name, match.page.width))
    if _holds_another(sheet.grey, match, layouts):
        raise Refusal("a picture of several plots; score each by itself")
    return sheet


def _shows_a_panel(sheet: Sheet) -> bool:
    """Two frames of any graph can pass for a part of a layout."""
    boxes = [sheet.box_of(panel) for panel in sheet.layout.panels]
    return any(np.mean(sheet.writing(box) < 250) > _SHADED for box in boxes)


def _holds_another(grey: np.ndarray, match: Match, layouts: tuple[Layout, ...]) -> bool:
    if match.page.width * match.page.height > 0.6 * grey.size:
        return False
    rest = grey.copy()
    frames = np.maximum(list(match.frames.values()), 0).astype(int)
    (left, top), (right, bottom) = frames[:, :2].min(axis=0), frames[:, 2:].max(axis=0)
    rest[top:bottom, left:right] = 0 if match.dark else 255
    other = find_layout(rest, layouts)
    return other is not None and not other.cropped
