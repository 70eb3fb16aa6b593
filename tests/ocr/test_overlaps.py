from hypothesis import given
from hypothesis import strategies as st

from bornage.ocr.crops import Frame
from bornage.ocr.overlaps import REPEAT_HEIGHTS, covered, distinct

places, sizes = st.floats(0, 100), st.floats(5, 60)
frames = st.lists(st.builds(Frame, places, places, st.floats(-4, 4), sizes, sizes), max_size=12)


def depth(frame, other):
    """How far inside the frame's core the other's centre lies."""
    onwards, down = frame.local(other.x, other.y)
    reach_px = REPEAT_HEIGHTS * frame.height_px
    return min(max(frame.length_px / 2, reach_px) - abs(onwards), reach_px - abs(down))


@given(frames)
def test_a_frame_goes_only_for_an_earlier_one_that_stays(frames):
    kept = []
    for frame, stays in zip(frames, distinct(frames), strict=True):
        deepest = max((max(depth(frame, other), depth(other, frame)) for other in kept), default=-1)
        assert deepest < 1e-6 if stays else deepest > -1e-6
        kept += [frame] * int(stays)


def test_a_frame_that_may_hold_a_further_digit_is_not_covered():
    read = Frame(50, 50, 0, 10, 30)
    part, longer, below = read._replace(x=60, length_px=10), read._replace(length_px=40), read._replace(y=62)
    assert covered([part, longer, below], [read]).tolist() == [True, False, False]
    assert covered([part], []).tolist() == [False]
