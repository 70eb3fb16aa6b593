"""The searches that a job may be, in place of vectorizing: what each does with a sheet, and with all."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from bornage.ingestion import describe_photo
from bornage.models.card import Card
from bornage.models.engine import Network
from bornage.objects import model as objects
from bornage.objects.options import Options
from bornage.objects.result import merge_findings
from bornage.objects.search import check_options, search_image
from bornage.patches import model as patches
from bornage.patches.ids import by_name
from bornage.patches.metadata import check_metadata
from bornage.patches.options import PatchOptions
from bornage.patches.prediction import predict_sheet
from bornage.patches.tables import write_patches
from bornage.storage import decode, encode
from bornage_services.jobs.inputs import Inputs, Workspace, check_pixels
from bornage_services.v1.files_pb2 import FailedSheet, Order, Result


class PatchSearch:
    """Labels the patches of sheets, as `bornage patches predict` does."""

    task, outputs = patches.TASK, patches.OUTPUTS

    def __init__(self, order: Order) -> None:
        self._options = PatchOptions(order.patches.size or None, order.options.crs or None)

    def check(self, inputs: Inputs, card: Card) -> None:
        """Raise if the model or the table of metadata cannot serve the order."""
        patches.InputGeometry.of(card)
        by_name(sheets := [inputs.path(name) for name in inputs.order.scans])
        if table := inputs.order.patches.metadata:
            with inputs.workspace() as workspace:
                check_metadata(workspace.fetch(table), sheets)

    def process(self, workspace: Workspace, name: str, network: Network) -> bytes:
        """Return the labelled patches of one sheet, as an Arrow stream."""
        metadata, sink = workspace.inputs.order.patches.metadata, pa.BufferOutputStream()
        options = replace(self._options, metadata=workspace.fetch(metadata) if metadata else None)
        table = predict_sheet(workspace.fetch_scan(name), options, network)
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return bytes(sink.getvalue())

    def write(self, found: Iterable[bytes], output: Path) -> Result:
        """Write the patches of all sheets into one file."""
        tally = write_patches((pa.ipc.open_stream(each).read_all() for each in found), output)
        return Result(
            summary=[str(tally)], failed_sheets=[FailedSheet(cause=each) for each in tally.failures]
        )


class ObjectSearch:
    """Finds objects in images, as `bornage objects detect` does."""

    task, outputs = objects.TASK, objects.OUTPUTS

    def __init__(self, order: Order) -> None:
        given = {field.name: value for field, value in order.objects.ListFields()}
        self._options = Options(**given, crs=order.options.crs or None)

    def check(self, _: Inputs, card: Card) -> None:
        """Raise if the options do not fit the model."""
        check_options(self._options, card)

    def process(self, workspace: Workspace, name: str, network: Network) -> bytes:
        """Return the encoded findings of one image."""
        path, options, usage = (
            workspace.fetch_scan(name),
            self._options,
            objects.ModelOptions.of(network.card),
        )
        working = describe_photo(
            path, pixel_m=options.resolution_m or usage.pixel_m, zoom=usage.zoom, crs=options.crs
        )
        check_pixels(
            f"{path}, at the working resolution,",
            working.width_px,
            working.height_px,
            workspace.inputs.limits,
        )
        findings = search_image(path, options, network)
        return encode(replace(findings, sheet=replace(findings.sheet, source=workspace.inputs.given(name))))

    def write(self, found: Iterable[bytes], output: Path) -> Result:
        """Merge the findings of all images, and write them."""
        result = merge_findings(map(decode, found))
        result.write(output)
        failed = [FailedSheet(cause=each) for each in result.failures]
        return Result(summary=result.summary, warnings=result.warnings, failed_sheets=failed)


def search_of(order: Order) -> PatchSearch | ObjectSearch:
    """Return the search that an order asks for."""
    return PatchSearch(order) if order.HasField("patches") else ObjectSearch(order)
