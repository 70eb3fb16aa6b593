import warnings

import numpy as np
import pytest
import rasterio
from rasterio.errors import NotGeoreferencedWarning


@pytest.fixture
def write(tmp_path):
    """Save rows, columns and bands as a raster; `edit` may change the open dataset."""

    def write(pixels, name="scan.tif", edit=None, **profile):
        bands = np.atleast_3d(pixels).transpose(2, 0, 1)
        path = tmp_path / name
        count, height, width = bands.shape
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.open(
                path, "w", count=count, height=height, width=width, dtype=bands.dtype, **profile
            ) as dataset:
                if edit:
                    edit(dataset)
                dataset.write(bands)
        return path

    return write
