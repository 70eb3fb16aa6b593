"""The placement and the joined blocks of a large job, as they pass between tasks through the bucket."""

import io
from dataclasses import fields, replace

import geopandas
import numpy as np

from bornage.errors import BornageError
from bornage.ingestion import Sheet
from bornage.matching.border_points.marks import MARK
from bornage.matching.border_points.matcher import SheetPoints
from bornage.matching.border_points.verdicts import VERDICT
from bornage.matching.mosaic.gaps import Extent
from bornage.matching.mosaic.origin import Origin
from bornage.matching.steps import JoinedBlock
from bornage.pipeline.job import Job, TracedScan
from bornage.storage import decode, encode


def encode_placement(job: Job) -> bytes:
    """Return what placing has decided of a job: its sheets, its errors, and the files that it gave up."""
    unused = [each.name for each in fields(job.references) if getattr(job.references, each.name) is None]
    return encode(([(scan.sheet, scan.key) for scan in job.scans], job.failures, unused))


def with_placement(job: Job, data: bytes) -> Job:
    """Return a job as placing has left it."""
    scans, failures, unused = decode(data)
    return replace(
        job,
        scans=[TracedScan(sheet, key) for sheet, key in scans],
        errors={path: BornageError(cause) for path, cause in failures.items()},
        references=replace(job.references, **dict.fromkeys(unused)),  # type: ignore[arg-type]
    )


def encode_block(block: JoinedBlock) -> bytes:
    """Return the bytes of a joined block. Its sheets are given only by their names."""
    layers = {}
    for name, layer in block.layers.items():
        layer.to_parquet(file := io.BytesIO(), index=False)
        layers[name] = np.frombuffer(file.getvalue(), np.uint8)
    points = [
        (each.sheet.name, _raw(each.marks), _raw(each.verdicts), each.review, each.is_swapped)
        for each in block.points
    ]
    extents = [(each.origin.sheet.name, each.mapped, each.claimed) for each in block.extents]
    tracings = {name: np.frombuffer(packed, np.uint8) for name, packed in block.tracings.items()}
    return encode((layers, points, extents, tracings))


def decode_block(data: bytes, sheets: dict[str, Sheet]) -> JoinedBlock:
    """Return the block that `encode_block` was given."""
    layers, points, extents, tracings = decode(data)
    return JoinedBlock(
        {name: geopandas.read_parquet(io.BytesIO(content.tobytes())) for name, content in layers.items()},
        [
            SheetPoints(sheets[name], marks.view(MARK), verdicts.view(VERDICT), *more)
            for name, marks, verdicts, *more in points
        ],
        [Extent(Origin.of(sheets[name]), *shapes) for name, *shapes in extents],
        {name: packed.tobytes() for name, packed in tracings.items()},
    )


def _raw(records: np.typing.NDArray[np.void]) -> np.typing.NDArray[np.uint8]:
    return np.frombuffer(records.tobytes(), np.uint8)
