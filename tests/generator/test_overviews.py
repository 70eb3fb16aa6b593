import numpy as np

from bornage.generator.overviews import BACKING, MARGIN, Overview, bits, compose_overview
from bornage.legend import Cover


def test_a_seed_gives_one_sheet_with_a_truth_for_every_pixel():
    (rgb, truth), again = compose_overview(5), compose_overview(5)
    assert np.array_equal(rgb, again.rgb)
    assert truth.shape == rgb.shape[:2]
    assert truth.all()
    assert 0.02 < (truth & (MARGIN | BACKING) == 0).mean() < 1


def test_a_real_margin_keeps_its_pixels_and_a_new_map_stays_where_the_old_one_was():
    rgb, truth = np.full((600, 800, 3), 220, np.uint8), np.full((600, 800), MARGIN, np.uint8)
    truth[150:550, 300:750], rgb[20:40, 20:100], rgb[300:303, 320:700] = bits(Cover.UNBUILT), 30, (255, 0, 0)
    sheet = compose_overview(1, margin_from=Overview(rgb, truth))
    assert (sheet.rgb[20:40, 20:100] <= 30).all()
    assert (sheet.truth[truth == MARGIN] == MARGIN).all()
    assert (sheet.truth[truth != MARGIN] != MARGIN).mean() > 0.2
    assert (sheet.rgb[301, 320:700, 1] > 20).mean() > 0.9
