"""`MatchingService`."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from bornage.ingestion import Sheet
from bornage.pipeline.job import Job, TracedScan, place_sheets
from bornage.pipeline.sheet_replacement import identify_sheets
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.checking import check, earlier_sheets
from bornage_services.jobs.inputs import Desk
from bornage_services.jobs.intake import lent
from bornage_services.matching.operations import run_operation
from bornage_services.matching.writing import read_tracing, write_result
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.streams import chunks_of
from bornage_services.v1.files_pb2 import Result
from bornage_services.v1.matching_pb2 import MatchSheetsRequest, MatchSheetsResponse


class Matching:
    """Serves the direct call that joins tracings."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def MatchSheets(self, stream: Iterator[MatchSheetsRequest], _: object) -> Iterator[MatchSheetsResponse]:
        """Join the tracings that a client sends, and stream the result's files back."""
        with lent(stream, self._runtime.hasty, self._runtime.settings) as inputs, inputs.opened() as desk:
            result = run_operation(desk) if inputs.order.HasField("operation") else _match(desk)
            yield MatchSheetsResponse(result=result)
            for chunk in chunks_of(desk.folder / file.name for file in result.files):
                yield MatchSheetsResponse(data=chunk)


def _match(desk: Desk) -> Result:
    inputs = desk.inputs
    if inputs.order.report or inputs.order.HasField("search"):
        raise ServiceError("a report or a search needs the scans: submit a job")
    files = {keys.digest(secrets.token_hex(), name): desk.fetch(name) for name in inputs.order.scans}

    def read(key: str) -> tuple[Sheet, SheetGraph, str]:
        return read_tracing(files[key].read_bytes(), files[key])

    sheets, versions = zip(*(read(key)[::2] for key in files), strict=True)
    by_path, settings = {sheet.source: sheet for sheet in sheets}, desk.settings()
    if len(by_path) < len(sheets):
        raise ServiceError("two tracings are of scans with one name: give them their folders")
    with earlier_sheets(desk) as earlier:
        found = check(desk, [*by_path], settings, earlier, lambda path, _: by_path[path])
        scans = [
            TracedScan(replace(scan.described(sheet), scale=scan.entry.scale or sheet.scale), key)
            for key, sheet, scan in zip(files, sheets, found.scans, strict=True)
        ]
        models = max(versions, key=len)
        job = Job(settings, found.references, earlier, scans, lambda key: read(key)[1], models)
        result = write_result(desk, place_sheets(identify_sheets(job)), {})
    result.warnings[:0] = found.warnings
    return result
