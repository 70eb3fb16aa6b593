"""Scores a result against its truth."""

from bornage.evaluation.confusion import Confusion, Figures
from bornage.evaluation.faces import FaceMatches, match_faces
from bornage.evaluation.points import PointScores, score_points
from bornage.evaluation.truth import PointTruth, read_truth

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
