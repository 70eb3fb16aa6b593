"""An attempt's first task: checks its order as the command would, and pins its models."""

from dataclasses import replace

from bornage.inputs.sheet_table import SheetEntry
from bornage.models.engine import Model, OnnxNetwork
from bornage.pipeline.preflight import tracing_key
from bornage.pipeline.tracer import Networks
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Inputs
from bornage_services.jobs.preflight import check_scans, earlier_sheets
from bornage_services.jobs.store import JobStore
from bornage_services.orders import file_and_layer, settings_of
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.searches import search_of
from bornage_services.v1.events_pb2 import STEP_INGESTION, STEP_SEARCH, Task
from bornage_services.v1.records_pb2 import Plan


def plan(runtime: Runtime, task: Task) -> None:
    """Check a job's order, and write the plan of the attempt."""
    record = JobStore(runtime.store, runtime.bus).record(task.job_id)
    if record.fault:
        raise ServiceError(record.fault)
    inputs, made = Inputs(runtime.store, runtime.settings, task.job_id, record.delivery), Plan()
    if inputs.order.HasField("operation"):
        runtime.store.create(keys.output(task), made)
        return
    options, source = inputs.order.options, runtime.triton.model_source(inputs.order.options.models)

    def pin(model_task: str) -> Model:
        made.models[model_task] = (model := source(model_task)).card.version
        return model

    for model_task in options.models:  # one that is misspelt must not pass for the usual one
        pin(model_task)
    if inputs.order.HasField("search"):
        search = search_of(inputs.order)
        search.check(inputs, OnnxNetwork(search.task, search.outputs, pin).card)
        made.first_step, said = STEP_SEARCH, [(scan, SheetEntry()) for scan in inputs.order.scans]
    else:
        with inputs.workspace() as workspace, earlier_sheets(workspace) as earlier:
            settings = workspace.settings()
            made.versions = Networks(settings.ocr, pin, surveyed=bool(settings.survey)).versions
            found = check_scans(workspace, settings, earlier)
        made.first_step, said = (
            STEP_INGESTION,
            [(each.name, replace(each.entry, scale=each.scale)) for each in found.scans],
        )
        made.warnings[:] = found.warnings
        is_new_geopackage = not inputs.order.update and inputs.order.format in ("", "gpkg")
        made.has_blocks = is_new_geopackage and len(said) > runtime.settings.sheets_in_a_block
    side_files = filter(None, (options.gcps, options.survey, inputs.order.patches.metadata))
    side_versions = [inputs.versions(file_and_layer(name)[0]) for name in side_files]
    how = [
        each.SerializeToString(deterministic=True) for each in (inputs.order.patches, inputs.order.objects)
    ]
    common, settings = (
        (side_versions, options.survey, [each.hex() for each in how]),
        settings_of(inputs.order),
    )
    models = f"{sorted(made.models.items())} {made.versions}"
    for scan, (name, entry) in zip(inputs.order.scans, said, strict=True):
        key = tracing_key(
            (common, str(inputs.path(scan)), inputs.versions(scan)), entry.scale, settings, models
        )
        made.sheets.add(name=name, key=key, **vars(entry))
    runtime.store.create(keys.output(task), made)
