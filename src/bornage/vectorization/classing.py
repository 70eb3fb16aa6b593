"""Gives each face its class, margin included, with one learned classifier.

The classifier weighs the votes of the line network, which sees a face from close by, and of the layout
network, which sees the whole sheet, against the face's shape, colour, numbers and neighbours.
"""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.legend import Cover
from bornage.models.classifier import Classifier, Features
from bornage.ocr import Label
from bornage.vectorization.coverage import NOTHING, Coverage, pieces
from bornage.vectorization.evidence import FaceVotes
from bornage.vectorization.labels import faces_of

TASK = "faces"
UNBUILT_WEIGHT = 0.5
"""A network answers "unbuilt" to any style that it does not know, so that vote says less than another."""
RIVER_WEIGHT = 4.0
"""A river is often washed along its banks only, so in a face with no number a vote for water says more."""
BLUR_CELLS = 2.0
"""The layout is blurred, so its vote counts half for a face that is so many cells wide."""
PEERS = 16
"""A face is compared with so many others that are closest to it in colour."""
OPPONENTS = np.array([(0.2, 0.2, 0.2), (1, -1, 0), (0.5, 0.5, -1)])
"""Lightness, redness and yellowness. Dirt and writing change how light a face is, but hardly its hue."""


def class_faces(
    coverage: Coverage, votes: FaceVotes, numbers: Sequence[Label], classifier: Classifier
) -> Floats:
    """Return the probability of each `Cover` for each face."""
    if not len(coverage.faces):
        return np.empty((0, len(Cover)))
    # Trees are erratic on votes unlike any that they learnt, so they are averaged with the pooled votes.
    features = face_features(coverage, votes, numbers)
    odds = np.sqrt(classifier(features) * (_pooled(coverage, votes, features["numbers"]) + 1e-3))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _pooled(coverage: Coverage, votes: FaceVotes, counts: Ints) -> Floats:
    """Return both networks' votes as one. Blank margin looks like a field from close by."""
    close, far = votes.close[:, 1:] + 1e-4, votes.far[:, 1:] + 1e-4
    close[:, 0] += votes.close[:, Cover.MARGIN]
    width = 2 * shapely.area(coverage.faces) / shapely.length(coverage.faces) / votes.cell_px
    covers = close + far * (width / (width + BLUR_CELLS) / far.sum(axis=1))[:, None]
    covers[:, Cover.UNBUILT - 1] *= UNBUILT_WEIGHT
    covers[counts == 0, Cover.WATER - 1] *= RIVER_WEIGHT
    covers[counts > 0, Cover.ROAD - 1] /= 2  # roads seldom have numbers
    margin = votes.far[:, [Cover.MARGIN]]
    return np.hstack([margin, (1 - margin) * covers / covers.sum(axis=1, keepdims=True)])


def face_features(coverage: Coverage, votes: FaceVotes, numbers: Sequence[Label]) -> Features:
    """Return all that the classifier is told of each face."""
    area = shapely.area(coverage.faces)
    colours = votes.tint @ OPPONENTS.T
    counts = np.bincount(faces_of(numbers, coverage.faces) - NOTHING, minlength=len(area) + 1)[1:]
    both = _pooled(coverage, votes, counts)
    numbered = np.average(counts > 0, weights=np.sqrt(area) * (1.01 - both[:, Cover.MARGIN]))
    return {
        **_by_cover("close", votes.close),
        **_by_cover("far", votes.far),
        **_by_cover("both", both),
        **_shape(coverage, area, votes.cell_px),
        **_colour(colours, both, area),
        **_neighbourhood(coverage, both, colours, area),
        "numbers": counts,
        "numbered_quarters": np.full(len(area), round(4 * numbered)),
    }


def _by_cover(name: str, shares: Floats) -> Features:
    return {f"{name}_{cover.name.lower()}": shares[:, cover] for cover in Cover}


def _shape(coverage: Coverage, area: Floats, cell_px: float) -> Features:
    """An unwashed road looks like any yard from close by, but as a whole it is long, narrow and branches."""
    faces = coverage.faces
    perimeter, hulls = shapely.length(faces), shapely.convex_hull(faces)
    width = 2 * area / perimeter
    return {
        "width": width,
        "width_in_cells": width / cell_px,
        "relative_area": area / np.median(area),
        "relative_width": width / np.median(width),
        "elongation": perimeter / width,
        "solidity": area / shapely.area(hulls),
        "rectangularity": area / shapely.area(shapely.oriented_envelope(hulls)),
        "holes": shapely.get_num_interior_rings(faces),
        "corners": shapely.get_num_coordinates(faces),
        "rim_share": coverage.rim_px / perimeter,
    }


def _colour(colours: Floats, votes: Floats, area: Floats) -> Features:
    """A draughtsman keeps to one wash for one thing, so the sheet's other faces say what a colour means."""
    distances, peers = KDTree(colours).query(colours, list(range(1, min(PEERS, len(area)) + 1)))
    weights = np.sqrt(area)[peers].clip(max=100) / (distances + 0.02) ** 2
    features = dict(_by_cover("peers", (votes[peers] * weights[..., None]).sum(1) / weights.sum(1)[:, None]))
    features |= dict(zip(("lightness", "redness", "yellowness"), colours.T, strict=True))
    for cover in (Cover.UNBUILT, Cover.BUILDING, Cover.ROAD, Cover.WATER):
        sureness = votes[:, cover] ** 4 * np.sqrt(area) + 1e-12
        usual = np.quantile(colours, 0.5, axis=0, weights=sureness, method="inverted_cdf")
        features[f"unlike_{cover.name.lower()}"] = np.linalg.norm(colours - usual, axis=1)
        if cover == Cover.UNBUILT:
            features |= dict(zip(("lighter", "redder", "yellower"), (colours - usual).T, strict=True))
    return features


def _neighbourhood(coverage: Coverage, votes: Floats, colours: Floats, area: Floats) -> Features:
    inner = (coverage.sides != NOTHING).all(axis=1)
    own, other = np.vstack([coverage.sides[inner], coverage.sides[inner, ::-1]]).T
    lengths = np.tile(shapely.length(coverage.edges[inner]), 2)
    contact = np.bincount(own, lengths, len(area)) + 1e-6

    def around(values: Floats) -> Floats:
        return np.asarray(np.bincount(own, values * lengths, len(area)) / contact)

    mapped = votes[:, Cover.MARGIN] < 0.5
    island = pieces(coverage.sides, mapped) + 1
    return {
        **_by_cover("beside", np.column_stack([around(each[other]) for each in votes.T])),
        "neighbours": np.bincount(own, minlength=len(area)),
        "contrast": around(np.linalg.norm(colours[own] - colours[other], axis=1)),
        "beside_area": around(np.log(area[other] / area[own])),
        "island_share": np.bincount(island, area * mapped)[island] / (area @ mapped + 1),
    }
