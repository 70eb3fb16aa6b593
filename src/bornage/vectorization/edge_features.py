"""Describes each boundary between two regions of an over-segmented sheet, for the edge classifier."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bornage.arrays import Floats, Ints
from bornage.legend import Ink
from bornage.ocr import Label
from bornage.vectorization.candidates import Candidates
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.labels import faces_of
from bornage.vectorization.polylines import spans

FAINTEST_NUMBER = 0.3
"""A label with a lower score is no evidence of a parcel."""


class Boundaries(NamedTuple):
    """All pairs of neighbouring regions. A region is a set of faces, and bears the index of one of them."""

    regions: Ints
    """The smaller and the larger region of each pair."""
    of_edge: Ints
    """The pair that each edge parts, or `NOTHING`."""
    features: dict[str, Floats]


class EdgeFeatures:
    """Gives the boundaries that are left for any grouping of the candidates' faces into regions."""

    def __init__(self, candidates: Candidates, numbers: Sequence[Label]) -> None:
        self._candidates, numbers = candidates, [each for each in numbers if each.score >= FAINTEST_NUMBER]
        self._sums = np.column_stack([*candidates.means.values()]) * candidates.lengths_px[:, None]
        faces = faces_of(numbers, candidates.coverage.faces)
        heights = np.log([each.height_px for each in numbers])
        # A number counts for less if it is hard to read, or of another size than most on the sheet.
        clarity = np.array([each.score * each.readings[0].score ** 0.25 for each in numbers])
        clarity *= np.exp(-((heights - np.median(heights if len(numbers) else 0)) ** 2))
        order = np.argsort(clarity, kind="stable")
        order = order[faces[order] != NOTHING]
        self._number_faces, self._clarity = faces[order], np.append(clarity[order], 0)
        self._red = np.array([each.ink == Ink.RED for each in numbers], int)[order]
        texts = np.unique([each.readings[0].text for each in numbers], return_inverse=True)[1]
        self._texts = np.append(texts[order], NOTHING)

        arms = np.flatnonzero(candidates.headings)
        arms = arms[np.argsort(candidates.junctions.flat[arms], kind="stable")]
        _, firsts, counts = np.unique(candidates.junctions.flat[arms], return_index=True, return_counts=True)
        others = spans(firsts.repeat(counts), counts.repeat(counts))[0]
        self._arms = np.array([arms.repeat(counts.repeat(counts)), arms[others]])
        one, other = candidates.headings.take(self._arms)
        self._straightness = -(one * other.conj()).real

    def __call__(self, region: Ints) -> Boundaries:
        candidates, count = self._candidates, len(region)
        sides = np.append(region, NOTHING)[candidates.coverage.sides]
        outer, parting = (sides == NOTHING).any(axis=1), sides[:, 0] != sides[:, 1]
        inner = np.flatnonzero(parting & ~outer)
        moments = _summed(region, np.arange(count), candidates.face_moments, count)
        area = moments[:, 0].clip(0.01)
        keys, pair = np.unique(np.sort(sides[inner]) @ (count, 1), return_inverse=True)
        regions = np.column_stack(np.divmod(keys, count))
        regions = np.take_along_axis(regions, np.argsort(area[regions], axis=1, kind="stable"), axis=1)
        small, large = regions.T
        of_edge = np.full(len(sides), NOTHING)
        of_edge[inner] = pair

        line_moments = _summed(pair, inner, candidates.moments, len(keys))
        length, (along, aside) = line_moments[:, 0], _spreads(line_moments)
        means = dict(
            zip(candidates.means, _summed(pair, inner, self._sums, len(keys)).T / length, strict=True)
        )
        probability = means["probability"]
        perimeter = np.bincount(sides.ravel() + 1, (candidates.lengths_px * parting).repeat(2), count + 1)[1:]
        drawn, support = (
            np.bincount(regions.ravel(), each.repeat(2), count) for each in (length, length * probability)
        )
        rest = (support[small] - length * probability + 0.5) / (drawn[small] - length + 1)
        usual = np.average(np.append(probability, 1), weights=np.append(length * probability**2, 1))
        alive = np.unique(region)
        usual_area = np.exp(np.average(np.log(area[alive]), weights=support[alive] ** 0.5 + 1e-6))
        fills = [_fill(each) for each in (moments[small], moments[large], moments[small] + moments[large])]
        features = means | {
            "length": length,
            "gap_px": means["gap"] * length,
            "sure_px": means["sure"] * length,
            "deviation_px": aside,
            "extent": along / length,
            "against_sheet": probability - usual,
            "against_rest": probability - rest,
            "rest": rest,
            "small_area": area[small],
            "small_area_against_sheet": area[small] / usual_area,
            "area_ratio": area[small] / area[large],
            "small_width": 2 * area[small] / perimeter[small],
            "large_width": 2 * area[large] / perimeter[large],
            "small_share": length / perimeter[small],
            "small_on_rim": 1 - drawn[small] / perimeter[small],
            "small_fill": fills[0],
            "large_fill": fills[1],
            "fill_gain": fills[2] - fills[1],
        }
        features |= self._junctions(np.where(parting & outer, len(keys), of_edge), len(keys))
        features |= self._numbers(region, regions, area)
        return Boundaries(regions, of_edge, features | self._ruled(of_edge, features, usual_area))

    def _ruled(self, of_edge: Ints, features: dict[str, Floats], usual_area: float) -> dict[str, Floats]:
        """Describes the long straight line that a boundary lies on, since its pieces share one fate."""
        ruled, inner = self._candidates.ruled, np.flatnonzero(of_edge != NOTHING)
        parts = _summed(of_edge[inner], inner, ruled.lengths_px.T, len(features["length"]))
        parting_px, total_px = parts.sum(axis=0), ruled.lengths_px.sum(axis=1) + 1
        names = "probability", "wash_change", "cover_change", "coloured", "rival_numbers", "fainter_number"
        lines = {name: features[name] @ parts / (parting_px + 1) for name in names} | ruled.features
        lines |= {"unused": 1 - parting_px / total_px, "faces": lines.pop("px") / usual_area**0.5}
        # Folds are few among the lines of a sheet, while a chequerboard of lots is made of little else.
        alike = lines["span"] > lines["span"][:, None] / 2
        alike &= np.abs(lines["skew"] - lines["skew"][:, None]) < 0.03
        parts = parts * (alike @ (features["sure"] @ parts) < 0.45 * features["sure_px"].sum())
        own_px = parts.sum(axis=1)
        share = own_px / features["length"]
        columns = {f"ruled_{name}": parts @ each / own_px.clip(1) for name, each in lines.items()}
        return {name: each * (share > 0.5) for name, each in columns.items()} | {"ruled": share}

    def _junctions(self, of_edge: Ints, count: int) -> dict[str, Floats]:
        """Tells how each boundary ends. The rim of the sheet counts as boundary number `count`."""
        own, other = of_edge[self._arms // 2]
        meeting = np.flatnonzero((own != other) & (own != NOTHING) & (other != NOTHING))
        firsts = np.flatnonzero(np.diff(self._arms[0, meeting], prepend=-1))
        pair, straight = own[meeting[firsts]], self._straightness[meeting]
        onward = (straight > 0.95) * self._candidates.means["probability"][self._arms[1, meeting] // 2]
        columns = {
            "straight_on": np.maximum.reduceat(straight, firsts),
            "onward_probability": np.maximum.reduceat(onward, firsts),
            "sharpest_turn": np.minimum.reduceat(straight, firsts),
            "arms": np.diff(firsts, append=len(meeting)),
        }
        crossing = (columns["straight_on"] > 0.97) & (columns["arms"] > 2)
        columns["crossing_aslant"] = crossing * -columns["sharpest_turn"]
        ends = np.bincount(pair, minlength=count)[:count]
        means = {
            name: np.bincount(pair, each, count)[:count] / ends.clip(1) for name, each in columns.items()
        }
        return means | {"ends": ends.astype(float)}

    def _numbers(self, region: Ints, regions: Ints, area: Floats) -> dict[str, Floats]:
        """Compares the clearest black and the clearest red number of the two sides."""
        best = np.full((len(region), 2), NOTHING)
        np.maximum.at(best, (region[self._number_faces], self._red), np.arange(len(self._red)))
        clarity, texts = self._clarity[best[regions]], self._texts[best[regions]]
        both, same = clarity.min(axis=1), texts[:, 0] == texts[:, 1]
        numbered, sizes = self._clarity[best].max(axis=1), area.clip(0, 10_000) * (area > 500)
        # Where faces hold several numbers as a rule, such as acreages, two numbers prove little.
        holders, crowded = region[self._number_faces], np.zeros(len(region))
        others = self._texts[:-1] != self._texts[best[holders, self._red]]
        np.maximum.at(crowded, holders[others], self._clarity[:-1][others])
        crowded_share = round(crowded @ sizes / (numbered @ sizes + 1), 1)
        return {
            "rival_numbers": (both * ~same).max(axis=1) * (1 - crowded_share),
            "small_number": numbered[regions[:, 0]],
            "fainter_number": numbered[regions].min(axis=1),
            "clearer_number": numbered[regions].max(axis=1),
            "crowded": crowded[regions].max(axis=1),
            "crowded_share": np.full(len(regions), crowded_share),
            "numbered_share": np.full(len(regions), round(numbered @ sizes / (sizes.sum() + 1), 1)),
        }


def _summed(groups: Ints, rows: Ints, table: Any, count: int) -> Any:
    return csr_array((np.ones(len(rows)), (groups, rows)), (count, table.shape[0])) @ table


def _spreads(moments: Floats) -> tuple[Floats, Floats]:
    """Returns the standard deviations along the major and the minor axis."""
    x, y, xx, xy, yy = moments[:, 1:].T / moments[:, 0].clip(0.01)
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    mean, swing = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return np.sqrt((mean + swing).clip(0.01)), np.sqrt((mean - swing).clip(0.01))


def _fill(moments: Floats) -> Floats:
    """Returns 1 for a parallelogram, and less for a shape with bays, holes or branches."""
    major, minor = _spreads(moments)
    return np.asarray(moments[:, 0] / (12 * major * minor))
