"""Scores a result against its truth."""

from bornage.evaluation.confusion import Confusion, Figures
from bornage.evaluation.points import PointScores, score_points
from bornage.evaluation.shapes import FaceMatches, match_faces
from bornage.evaluation.stdl import PointTruth, read_truth

__all__ = [
    "Confusion",
    "FaceMatches",
    "Figures",
    "PointScores",
    "PointTruth",
    "match_faces",
    "read_truth",
    "score_points",
]
