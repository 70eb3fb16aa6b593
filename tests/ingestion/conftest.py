import cv2
import numpy as np
import pytest


@pytest.fixture
def paper():
    """Cream paper with grain."""

    def paper(width=640, height=480, colour=(235, 220, 190), grain=2.0):
        noise = np.random.default_rng(0).normal(0, grain, (height, width, 1))
        return np.clip(noise + colour, 0, 255).round().astype(np.uint8)

    return paper


@pytest.fixture
def plan(paper):
    """Paper with slanted lines of an exact width."""

    def plan(width=640, height=480, stroke_px=2.0, **options):
        y, x = np.mgrid[:height, :width]
        cover = np.zeros((height, width))
        for angle in (0.3, 1.7):
            distance = np.abs((x * np.cos(angle) + y * np.sin(angle)) % 90 - 45)
            cover = np.maximum(cover, np.clip(stroke_px / 2 + 0.5 - distance, 0, 1))
        cover = cv2.GaussianBlur(cover, (0, 0), 0.4)[..., None]
        return (paper(width, height, **options) * (1 - cover) + 60 * cover).round().astype(np.uint8)

    return plan
