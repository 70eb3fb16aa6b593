import numpy as np
import pytest

from bornage.errors import SettingsError
from bornage.settings import Settings


@pytest.mark.parametrize("name", ["scale", "dpi", "zoom"])
@pytest.mark.parametrize("value", ["1:1250", "300", (300, 300), True, 0, np.nan, np.inf])
def test_what_is_no_positive_number_is_refused(name, value):
    with pytest.raises(SettingsError, match=name):
        Settings(**{name: value})


def test_numbers_may_come_from_a_table():
    assert Settings(scale=np.int64(1250), dpi=np.float32(300)).scale == 1250
