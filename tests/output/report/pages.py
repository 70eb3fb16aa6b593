"""Sheets made by hand, and ways to read a report in a browser."""

import io
import time
from base64 import b64decode

import numpy as np
import pytest
import shapely
from PIL import Image, ImageColor, ImageDraw
from pyproj import CRS

from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.output import palette
from tests.browser import PATIENCE_S

PAPER, STAMP, BACKGROUND = (240, 230, 200), (20, 20, 20), (224, 224, 224)
ORIGIN = (2_500_000, 1_117_000)
PAINTED = """async () => {
  const map = document.getElementById("map");
  do await new Promise(requestAnimationFrame);
  while (map.getAttribute("aria-busy") !== "false");
  return map.toDataURL().split(",")[1];
}"""


def placed(origin=ORIGIN, steps=(1, -1)):
    matrix = np.array([[steps[0], 0, origin[0]], [0, steps[1], origin[1]]])
    return Georeference(CRS(2056), "affine", Polynomial.from_affine(matrix))


def make_sheet(folder, name, georeference=None, paper=PAPER):
    """A scan of 600 × 400 px, with a dark stamp across the seam between its two tiles."""
    path, image = folder / f"{len(list(folder.iterdir()))}.png", Image.new("RGB", (600, 400), paper)
    ImageDraw.Draw(image).rectangle((500, 10, 539, 29), STAMP)
    image.save(path)
    outline = shapely.box(0, 0, 600, 400)
    return Sheet(name, path, 600, 400, 600, 400, 1, 300, 2, paper, georeference or placed(), outline)


def on_map(*shapes):
    """Shapes in the pixels of the sheet at `ORIGIN`, in map coordinates."""
    return shapely.transform(shapes, lambda xy: xy * (1, -1) + ORIGIN)


def picture(page):
    """The map, once it is painted, without what floats over it."""
    drawn = Image.open(io.BytesIO(b64decode(page.evaluate(PAINTED)))).convert("RGBA")
    whole = Image.alpha_composite(Image.new("RGBA", drawn.size, BACKGROUND), drawn)
    return np.asarray(whole.convert("RGB")).astype(int)


def pixels_of(shown, colour, tolerance=30):
    """The columns and rows that have a colour."""
    rgb = ImageColor.getrgb(colour) if isinstance(colour, str) else colour
    return np.argwhere(np.abs(shown - rgb).max(axis=2) <= tolerance)[:, ::-1]


def washed(name, paper=PAPER):
    colour = np.array(ImageColor.getrgb(palette.FACE_COLOURS[name]))
    return pytest.approx(0.4 * colour + 0.6 * np.array(paper), abs=4)


def texts(page, selector):
    """The texts of the elements that are not hidden."""
    script = """(selector) => [...document.querySelectorAll(selector)]
      .filter((each) => each.checkVisibility())
      .map((each) => each.textContent)"""
    return page.evaluate(script, selector)


def terms(page, name):
    found = texts(page, f"#{name} :is(dt, dd)")
    return dict(zip(found[::2], found[1::2], strict=True))


def title(page):
    return page.evaluate("() => document.title")


def box_of(page, selector):
    return page.evaluate("(s) => document.querySelector(s).getBoundingClientRect().toJSON()", selector)


def click(page, selector):
    page.evaluate("(s) => document.querySelector(s).scrollIntoView({block: 'nearest'})", selector)
    box = box_of(page, selector)
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + min(box["height"] / 2, 10))


def choose(page, name, label):
    """Choose the option of a drop-down list that starts with a label."""
    script = """([name, label]) => {
      const list = document.getElementById(name);
      [...list.options].find((option) => option.text.startsWith(label)).selected = true;
      list.dispatchEvent(new Event("change"));
    }"""
    page.evaluate(script, [name, label])


def wait_for_zoom(page, wanted):
    """A wheel's and a finger's events arrive later than their calls return."""
    deadline = time.monotonic() + PATIENCE_S
    while texts(page, "#zoom") != [wanted]:
        assert time.monotonic() < deadline, texts(page, "#zoom")
        time.sleep(0.05)
