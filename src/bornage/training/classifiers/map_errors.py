"""Adds the mistakes that the networks make on real sheets, and seldom on generated ones."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats
from bornage.detection import Symbols
from bornage.generator.canvas import trace
from bornage.generator.sampling import Rng, across, direction
from bornage.legend import Ink
from bornage.ocr import Label, Reading
from bornage.segmentation import SheetMaps
from bornage.segmentation.segment import coarse
from bornage.tiling import Box
from bornage.training.classifiers.samples import PlanSample
from bornage.vectorization.polylines import as_xy


class _Repainted(SheetMaps):
    """The maps of a sheet, with other pictures in place of some."""

    def __init__(self, maps: SheetMaps, **pictures: Bytes) -> None:
        vars(self).update(vars(maps))
        self._maps, self._pictures = maps, pictures

    def _read(self, name: str, window: Box, *channels: int) -> Bytes:
        if name not in self._pictures:
            return self._maps._read(name, window, *channels)
        picture, window = self._pictures[name], coarse(window) if channels else window
        whole = Box(0, 0, *picture.shape[1::-1])
        crop = np.zeros((window.height, window.width, *channels), np.uint8)
        if part := whole.overlap(window):
            crop[part.within(window)] = picture[part.within(whole)]
        return crop


def spoiled(rng: Rng, sample: PlanSample) -> PlanSample:
    """Returns the sample with gaps, false lines, folds, and missed and false numbers."""
    page = Box(0, 0, sample.sheet.width_px, sample.sheet.height_px)
    if rng.odds(0.1):
        sample = _chequerboard(rng, sample, page)
    line, pen = sample.maps.line(page) / np.float32(255), sample.maps.pen(page).astype(np.float32)
    shape, usual_pen = line.shape, float(np.quantile(np.append(pen[line > 0.5], 1), 0.8)) + 1

    # Some boundaries are hardly seen, and others break off.
    seen, doubted = np.full(shape, 255, np.uint8), rng.rate(0.7, 0, 0.15)
    for path in sample.lines:
        if rng.odds(doubted):
            trace(seen, [path], rng.count(40, 220), 7)
    gaps = (3 * (rng.between(1.5, 3.5) - rng.cloud(shape, rng.size(12, 60)))).clip(0, 1)
    line *= gaps * seen / 255
    pen *= gaps * seen / 255 if rng.odds(0.4) else 1
    # Lettering, trees and hatching are taken for lines here and there.
    ink = cv2.GaussianBlur(sample.maps.pen(page), (0, 0), 0.7) / np.float32(usual_pen)
    leaks = (rng.cloud(shape, rng.size(20, 150)) - rng.between(0.5, 2.5)).clip(0, rng.rate(0.7, 0.2, 1))
    line = np.maximum(line, (2 * ink - 0.5).clip(0, 1) * leaks)
    if rng.odds(0.6):
        folds, wear = _folds(rng, shape), rng.cloud(shape, rng.size(20, 200))
        line = np.maximum(line, folds * (rng.between(0.4, 1.5) + rng.between(0, 0.4) * wear).clip(0, 1))
        pen = np.maximum(pen, folds * usual_pen * rng.size(0.3, 1.3) * (1 + 0.3 * wear))
    pen *= rng.odds(0.9)  # red ink leaves none
    maps = _Repainted(sample.maps, line=(255 * line).astype(np.uint8), pen=pen.clip(0, 255).astype(np.uint8))

    missed, false = 1 if rng.odds(0.1) else rng.between(0, 0.3), rng.pick((0, 0, 0.05, 0.2, 0.9))
    labels = [each for each in sample.labels if not rng.odds(missed)]
    labels += [_false_number(rng, each, page) for each in labels if rng.odds(false)]
    return replace(sample, maps=maps, labels=labels)


def _chequerboard(rng: Rng, sample: PlanSample, page: Box) -> PlanSample:
    """Replaces the plan by unwashed lots whose true boundaries run straight across it, as folds do."""
    size, turn = np.array(page[2:]), np.exp(1j * rng.about(rng.pick((0.005, 0.1))))
    steps = [np.cumsum(rng.size(70, 500) * rng.uniform(0.8, 1.2, 30)) for _ in size]
    xs, ys = (np.array([0, *each[each < side - 50], side]) for each, side in zip(steps, size, strict=True))
    corners = (xs + 1j * ys[:, None] - complex(*size) / 2) * turn * rng.pick((0.85, 1.1)) + complex(*size) / 2
    xy = as_xy(corners)
    lots = np.stack([xy[:-1, :-1], xy[:-1, 1:], xy[1:, 1:], xy[1:, :-1]], axis=2).reshape(-1, 4, 2)
    paths = [*xy, *xy.swapaxes(0, 1)]
    line = (255 * _drawn(paths, (page.height, page.width))).astype(np.uint8)
    bare = np.zeros((1, 1, 1), np.uint8)
    maps = _Repainted(sample.maps, line=line, pen=line // 3, cover=bare, tint=bare)
    labels = [
        Label(x, y, 0, 14, 30, Ink.BLACK, (Reading(str(number), 0.99),), 0.99)
        for number, (x, y) in enumerate(lots.mean(axis=1).tolist())
    ]
    to_scan = sample.sheet.to_scan
    lines = tuple((to_scan(path), Ink.BLACK) for path in paths)
    plan = replace(sample.plan, faces=shapely.polygons(to_scan(lots)), lines=lines)
    return replace(sample, plan=plan, maps=maps, labels=labels if rng.odds(0.6) else [], symbols=Symbols())


def _drawn(paths: list[Floats], shape: tuple[int, ...]) -> Floats:
    """Returns the line probability that the network would give to clear lines."""
    trace(drawn := np.zeros(shape, np.uint8), paths, 255, 2)
    return np.asarray(cv2.GaussianBlur(drawn, (0, 0), 0.7) / np.float32(235)).clip(0, 1)


def _folds(rng: Rng, shape: tuple[int, ...]) -> Floats:
    """Draws folds, which waver and follow the page, or a graticule, and perhaps a surveyor's traverse."""
    paths, size, ruled = [], np.array(shape[::-1]), rng.odds(0.3)
    angle = rng.between(0, np.pi) if ruled and rng.odds(0.4) else rng.about(0.012)
    steps = np.linspace(-1, 1, 40)[:, None] * size.max()
    for way in (direction(angle), direction(angle + np.pi / 2)):
        for _ in range(rng.count(1, 3) if ruled else rng.count(0, 2)):
            wavering = rng.normal(0, 0 if ruled else rng.between(0, 1), steps.shape).cumsum(axis=0)
            paths.append(size * rng.uniform(0.1, 0.9, 2) + steps * way + wavering * across(way))
    for _ in range(rng.count(0, 2)):
        legs = [rng.heading() * rng.between(150, 700) for _ in range(3)]
        paths.append(size * rng.uniform(0.2, 0.8, 2) + np.cumsum(legs, axis=0))
    return _drawn(paths, shape)


def _false_number(rng: Rng, like: Label, page: Box) -> Label:
    """Returns an acreage beside a number, or a blot anywhere that reads as one."""
    beside = (like.x, like.y) + rng.heading() * like.height_px * rng.between(1.5, 5)
    x, y = beside if rng.odds(0.8) else rng.uniform(0, page[2:])
    reading = Reading(str(rng.count(1, 40)), rng.between(0.3, 1))
    return replace(like, x=x, y=y, height_px=like.height_px * rng.size(0.6, 1.3), readings=(reading,))
