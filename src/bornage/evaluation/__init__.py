"""Scores a result against its truth."""

from bornage.evaluation.faces import FaceMatches, match_faces

__all__ = ["FaceMatches", "match_faces"]
