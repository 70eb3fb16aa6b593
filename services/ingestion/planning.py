"""An attempt's first task: checks its order as the command would, and pins its models."""

from importlib.metadata import version

from bornage.inputs.sheet_table import SheetEntry
from bornage.models.engine import Model, OnnxNetwork
from bornage.pipeline.tracer import Networks
from bornage.settings import AFTER_TRACING
from bornage_services.errors import ServiceError
from bornage_services.jobs.book import Book
from bornage_services.jobs.checking import archive_of, check_scans
from bornage_services.jobs.inputs import Inputs
from bornage_services.orders import file_and_layer
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.searches import search_of
from bornage_services.v1.events_pb2 import STEP_INGESTION, STEP_SEARCH, Task
from bornage_services.v1.records_pb2 import Plan

UNUSED = (AFTER_TRACING - {"survey"}) | {"models"}
"""The options that do not go into a sheet's key. The survey's layer does, and the models go in as pinned."""


def plan(runtime: Runtime, task: Task) -> None:
    record = Book(runtime.store, runtime.bus).record(task.job_id)
    if record.fault:
        raise ServiceError(record.fault)
    inputs, made = Inputs(runtime.store, runtime.settings, task.job_id, record.delivery), Plan()
    options, library = inputs.order.options, runtime.triton.library(inputs.order.options.models)

    def pin(model_task: str) -> Model:
        made.models[model_task] = (model := library(model_task)).card.version
        return model

    for model_task in options.models:  # one that is misspelt must not pass for the usual one
        pin(model_task)
    if inputs.order.HasField("search"):
        search = search_of(inputs.order)
        search.check(inputs, OnnxNetwork(search.task, search.outputs, pin).card)
        made.first_step, said = STEP_SEARCH, [(scan, SheetEntry()) for scan in inputs.order.scans]
    else:
        with inputs.opened() as desk, archive_of(desk, settings := desk.settings()) as archive:
            made.versions = Networks(settings.ocr, pin, surveyed=bool(settings.survey)).versions
            found = check_scans(desk, settings, archive)
        made.first_step, said = STEP_INGESTION, list(zip(found.names, found.entries, strict=True))
        made.warnings[:] = found.warnings
    side_files = filter(None, (options.gcps, options.survey, inputs.order.patches.metadata))
    stamps = [inputs.stamp(file_and_layer(name)[0]) for name in side_files]
    how = [
        each.SerializeToString(deterministic=True) for each in (inputs.order.patches, inputs.order.objects)
    ]
    used = [(field.name, value) for field, value in options.ListFields() if field.name not in UNUSED]
    common = keys.digest(how, used, sorted(made.models.items()), made.versions, stamps, version("bornage"))
    for scan, (name, entry) in zip(inputs.order.scans, said, strict=True):
        key = keys.digest(common, str(inputs.path(scan)), inputs.stamp(scan), entry.scale)
        made.sheets.add(name=name, key=key, **vars(entry))
    runtime.store.create(keys.output(task), made)
