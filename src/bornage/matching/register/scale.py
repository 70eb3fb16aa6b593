"""Estimates the factor between a register's areas and a sheet's, in whatever units the two are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import shapely

from bornage.arrays import Floats, Mask
from bornage.inputs.numerals import Numeral
from bornage.inputs.register import RegisterTable
from bornage.inputs.register_areas import AreaColumns
from bornage.matching.numbers.context import CLEAR
from bornage.matching.numbers.numbering import Numbering, Series
from bornage.vectorization import NOTHING, SheetGraph

RADICES = (
    2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 30, 32, 36, 40, 48, 50, 60, 64, 72, 80, 96, 100, 120, 128, 144, 150,
    160, 180, 200, 240, 250, 256, 300, 320, 360, 384, 400, 480, 500, 600, 640, 720, 800, 900, 1000, 1200,
    1600, 2000, 2400, 4000, 10_000, 14_000, 40_000,
)  # fmt: skip
"""How many of a unit may make the next larger one."""
WINDOW = 0.1
"""The ratios of right parcels lie this close to the factor, as a natural logarithm."""
FEWEST_PARCELS = 5
FITTING_SHARE = 0.3
"""If fewer of the clear parcels share one factor, the areas are not theirs."""
UNHEADED_SHARE = 0.5
"""The same for a column that the register does not call an area."""
SPREADS = (0.015, 0.07)
"""The least and the most by which a survey's own areas are taken to scatter, as a standard deviation."""
TRACING_PX = 2.0
"""Tracing changes an area by about a strip of this width along one side."""
AGREES = 2.5
"""Two areas agree within this many standard deviations."""
MISFITS = 0.2
"""The share of rightly numbered parcels whose area is off, by an error of the register or of the outline."""
TREND_PARCELS = 15
"""From so many parcels on, the factor may vary across the sheet, as it does on a photograph."""


@dataclass(frozen=True)
class RegisterAreas:
    """Holds the area of each row of a register in one unit."""

    table: RegisterTable
    values: Floats
    unit_m2: float | None
    _known: dict[Numeral | None, tuple[float, float]] = field(default_factory=dict, compare=False)

    def of(self, numerals: Sequence[Numeral | None]) -> Floats:
        """Return two areas for each parcel: the sum of its rows, and that with repeated rows counted once.

        Rows may be the parts of a parcel, or repeat its area for each owner. An unknown area is NaN.
        """
        for numeral in set(numerals) - self._known.keys():
            own = [value for row in self.table.rows_of(numeral) if (value := self.values.item(row)) > 0]
            self._known[numeral] = (sum(own), sum(set(own))) if own else (np.nan, np.nan)
        return np.array([self._known[numeral] for numeral in numerals], float).reshape(-1, 2)

    @cached_property
    def step(self) -> float:
        """The amount to which the areas seem to be rounded."""
        gaps = np.diff(np.unique(np.append(self.values[self.values > 0], 0)))
        return float(np.quantile(gaps, 0.02)) if len(gaps) >= 2 * FEWEST_PARCELS else 0.0

    def commonness(self, logs: Floats) -> Floats:
        """Return the density of the register's areas at some logarithms of areas."""
        known = np.log(self.values[self.values > 0])
        spread = max(float(known.std()), 0.15) if len(known) >= FEWEST_PARCELS else 1.0
        return np.asarray(np.exp(-(((logs - known.mean()) / spread) ** 2).clip(max=2) / 2) / (2.5 * spread))


@dataclass(frozen=True)
class AreaScale:
    """Turns the areas of a sheet's shapes into the register's unit, and tells how well they agree."""

    areas: RegisterAreas
    log_factor: Floats
    """The logarithm of the sheet's area to a unit, at `origin`, and its change along x and y."""
    origin: Floats
    spread: float
    pixel: float

    def converted(self, areas: Floats, places: Floats) -> Floats:
        """Return the areas of shapes at some places in the register's unit."""
        trend = ((places - self.origin) @ self.log_factor[1:]).clip(-3 * WINDOW, 3 * WINDOW)
        return np.asarray(areas / np.exp(self.log_factor[0] + trend))

    def errors(self, areas: Floats, places: Floats, listed: Floats) -> Floats:
        """Return by how many standard deviations shapes exceed their `listed` areas, by the nearer of two."""
        both = np.log(self.converted(areas, places)[..., None] / listed)
        nearer = np.where(np.abs(both[..., 0]) <= np.abs(both[..., 1]), both[..., 0], both[..., 1])
        return np.asarray(nearer / self._spreads(areas, places))

    def odds(self, areas: Floats, places: Floats, listed: Floats, is_cut: Mask | bool = False) -> Floats:
        """Return how much likelier each area is for the listed parcel than for any other.

        It is 1 where none is listed, and for a shape that is too small because the sheet's edge cuts it.
        """
        errors = self.errors(areas, places, listed)
        density = 0.38 * (1 + errors**2 / 6) ** -3.5 / self._spreads(areas, places)  # Student's t
        odds = MISFITS + (1 - MISFITS) * density / self.areas.commonness(
            np.log(self.converted(areas, places))
        )
        return np.where(np.isnan(errors) | (is_cut & (errors < -AGREES)), 1, odds)

    def _spreads(self, areas: Floats, places: Floats) -> Floats:
        rounding = (0.3 * self.areas.step / self.converted(areas, places)).clip(max=WINDOW)
        return np.asarray(np.sqrt(self.spread**2 + (TRACING_PX * self.pixel) ** 2 / areas + rounding**2))


@dataclass(frozen=True)
class ClearParcels:
    """Holds the parcels of a sheet that it shows whole, and whose number is clearly read."""

    numerals: list[Numeral]
    areas: Floats
    places: Floats

    @classmethod
    def of(cls, graph: SheetGraph, numbering: Numbering, series: Series) -> "ClearParcels":
        """Return those that one series numbers."""
        owners = numbering.parcels.of_face
        areas, cut = (
            np.bincount(owners + 1, shapely.area(graph.faces))[1:],
            {*owners[cut_faces(graph)], NOTHING},
        )
        named = zip(owners.tolist(), numbering.of_face[series], strict=True)
        clear = {owner: each for owner, each in named if each and each.score >= CLEAR and owner not in cut}
        places = shapely.get_coordinates([each.label.place for each in clear.values()])
        return cls([each.numeral for each in clear.values()], areas[list(clear)], places)


def cut_faces(graph: SheetGraph) -> Mask:
    """Return which faces have a side along which no line is drawn, as at the scan's edge."""
    return np.isin(np.arange(len(graph.faces)), graph.sides[graph.inks == NOTHING])


def stated_areas(table: RegisterTable) -> RegisterAreas | None:
    """Return a register's areas in square metres, if it names their unit."""
    return next(
        (each for columns in table.areas[:1] if columns.units_m2 for each in _readings(table, columns)), None
    )


def fit_scale(table: RegisterTable, clear: ClearParcels, pixel: float) -> AreaScale | None:
    """Return the scale that most of the clear parcels share, or None if they share none.

    It also decides which columns hold the areas, and how many of a local unit make the next larger one.
    """
    best, merit = None, 0.0
    for columns in table.areas:
        rival, rival_merit = None, 0.0
        for areas in _readings(table, columns):
            ratios = np.log(clear.areas / areas.of(clear.numerals)[:, 1])
            if (own := _merit(ratios, np.log(clear.areas), is_headed=columns.is_headed)) > 1.02 * rival_merit:
                rival, rival_merit = areas, own
        if rival_merit > 1.2 * merit:
            best, merit = rival, rival_merit
    return _refined(best, clear, pixel) if best else None


def nominal_scale(areas: RegisterAreas, square_m2: float, pixel: float) -> AreaScale:
    """Return the scale that the units imply, given the square metres to a square unit of the sheet."""
    factor = np.array([np.log((areas.unit_m2 or 1) / square_m2), 0, 0])
    return AreaScale(areas, factor, np.zeros(2), float(np.mean(SPREADS)), pixel)


def _readings(table: RegisterTable, columns: AreaColumns) -> Iterator[RegisterAreas]:
    """Yield the areas for each size that the units of their parts may have."""
    if columns.units_m2:
        yield RegisterAreas(table, columns.parts @ np.array(columns.units_m2), 1.0)
        return
    largest = np.quantile(np.nan_to_num(columns.parts[:, 1:]), 0.98, axis=0)
    choices = [
        [each for each in RADICES if each > most][:count] or [most]
        for most, count in zip(largest, (10, 3), strict=False)
    ]
    for radices in product(*choices):
        yield RegisterAreas(table, columns.parts @ np.cumprod([1, *radices[::-1]])[::-1], None)


def _mode(ratios: Floats) -> tuple[float, int]:
    """Return the median of the fullest window of some ratios, and how many that holds."""
    ratios = np.sort(ratios)
    counts = np.searchsorted(ratios, ratios + 2 * WINDOW, "right") - np.arange(len(ratios))
    first = int(counts.argmax())
    return float(np.median(ratios[first : first + counts[first]])), int(counts[first])


def _merit(ratios: Floats, log_areas: Floats, *, is_headed: bool) -> float:
    """Return about how many parcels share one ratio closely, or 0 if that could be chance."""
    known = np.isfinite(ratios)
    if known.sum() < FEWEST_PARCELS:
        return 0
    mode, count = _mode(ratios[known])
    if is_headed:
        least = FITTING_SHARE * known.sum()
    else:  # a column of years would fit parcels that are all of one size
        least = max(UNHEADED_SHARE * known.sum(), 1.5 * _mode(log_areas[known])[1], FEWEST_PARCELS + 1)
    closeness = np.exp(-(((ratios[known] - mode) / (WINDOW / 2)) ** 2) / 2)
    return float(closeness.sum()) if count >= max(least, FEWEST_PARCELS - 1) else 0


def _refined(areas: RegisterAreas, clear: ClearParcels, pixel: float) -> AreaScale:
    """Fit the factor and its trend by reweighted least squares, which leaves the wrong parcels out."""
    both = np.log(clear.areas[:, None] / areas.of(clear.numerals))
    known = np.isfinite(both[:, 1])
    both, places, sizes = both[known], clear.places[known], clear.areas[known]
    mode, count = _mode(both[:, 1])
    ratios = both[np.arange(len(both)), np.abs(both - mode).argmin(axis=1)]
    origin, extent = places.mean(axis=0), np.ptp(places, axis=0).max() + pixel
    design = np.column_stack([np.ones(len(places)), (places - origin) / extent * (count >= TREND_PARCELS)])
    factor, spread, tracing = np.array([mode, 0, 0]), WINDOW / 2, (TRACING_PX * pixel) ** 2 / sizes
    for _ in range(8):
        residuals = ratios - design @ factor
        near = np.abs(residuals) < 3.5 * np.sqrt(spread**2 + tracing)
        weights = near / (spread**2 + tracing + residuals**2 / 4)
        prior = np.diag([1e-6, 1, 1]) / WINDOW**2
        factor += np.linalg.solve(
            design.T * weights @ design + prior, design.T * weights @ residuals - prior @ (factor * (0, 1, 1))
        )
        scatter = 1.48 * np.median(np.abs(residuals[near])) if near.any() else spread
        # With few parcels, the scatter is taken to be wider than they show.
        spread = float(np.clip(np.sqrt(scatter**2 + WINDOW**2 / 2 / count), *SPREADS))
    return AreaScale(areas, factor / (1, extent, extent), origin, spread, pixel)
