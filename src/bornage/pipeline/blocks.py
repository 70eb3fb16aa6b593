"""Joins a placed job block by block, so that several workers can share it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bornage.ingestion import Sheet
from bornage.matching import PlacedSheet
from bornage.matching.border_points import PointMatcher
from bornage.matching.mosaic import JoinOrder, JoinRules
from bornage.matching.mosaic.front import FrontState
from bornage.matching.steps import JoinedBlock, join_block
from bornage.pipeline.job import Job
from bornage.storage.sheets import pack
from bornage.storage.sources import Sources


class BlockJoiner:
    """Joins any block of a job's placed sheets, just as a new GeoPackage would join them in one run."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._scans = {scan.sheet.name: scan for scan in job.scans if scan.sheet.georeference.is_placed}
        sources = Sources().renewed(job.references, job.sheets, [])
        self._references = replace(sources.references(job.sheets), areas=job.references.areas)
        sheets = [replace(scan.sheet, source=Path(scan.sheet.source.name)) for scan in self._scans.values()]
        self.order = JoinOrder(sheets, JoinRules.of(job.sheets))

    def join(self, steps: range, fronts: Iterable[FrontState]) -> tuple[JoinedBlock, FrontState]:
        """Join a block to the fronts of those that it comes after, and return it with its own front."""
        references, tracings = self._references, {}
        own = {self.order.origins[step].sheet.name for step in steps}

        def load(sheet: Sheet) -> PlacedSheet:
            tracing = self._job.tracing(self._scans[sheet.name], references)
            if sheet.name in own:
                tracings[sheet.name] = pack(tracing)
            return tracing.placed(sheet)

        points = PointMatcher(self._job.settings, references.survey, references.land_cover)
        block, front = join_block(self.order, steps, fronts, load, points, references.register)
        return replace(block, tracings=tracings), front
