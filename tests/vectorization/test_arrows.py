import numpy as np
import pytest
import shapely
from shapely import box

from bornage.legend import Cover
from bornage.matching.numbers.parcels import group_faces


@pytest.mark.parametrize(("arrow", "owner"), [(False, "1"), (True, "2")])
def test_a_dotted_arrow_gives_a_house_to_the_yard_that_holds_less_of_its_outline(drawing, arrow, owner):
    sheet = drawing().ring(box(40, 40, 280, 280)).line((40, 180), (280, 180))
    sheet.ring(box(120, 130, 200, 180), Cover.BUILDING).number("1", 80, 80).number("2", 80, 250)
    for row in range(158, 204, 4) if arrow else ():
        sheet.rgb[row : row + 2, 160:162] = 90
    graph = sheet.graph()
    numbers = {label.face: label.readings[0].text for label in graph.labels}
    parcels = group_faces(graph, [numbers.get(face) for face in range(3)], [None] * 3)
    (house,) = np.flatnonzero(shapely.contains_xy(graph.faces, 140, 150))
    assert parcels.numbers[parcels.of_face[house]] == owner
