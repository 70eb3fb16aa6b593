"""The ingestion service, which is also the door for jobs and the home of their coordinator."""

from functools import partial

from bornage.inputs.vectors import confine
from bornage_services.ingestion.planning import plan
from bornage_services.ingestion.tiling import Ingestion
from bornage_services.jobs.api import JobServicer
from bornage_services.jobs.cleanup import Cleaner, run_periodically
from bornage_services.jobs.coordinator import Coordinator
from bornage_services.jobs.inbox import Inbox
from bornage_services.runtime.context import Runtime, Service
from bornage_services.v1.events_pb2 import STEP_INGESTION, STEP_PLANNING
from bornage_services.v1.ingestion_pb2_grpc import add_IngestionServiceServicer_to_server
from bornage_services.v1.jobs_pb2_grpc import add_JobServiceServicer_to_server

INBOX_EVERY_S, WORK_EVERY_S = 2, 5


def service(runtime: Runtime) -> Service:
    """Return the ingestion service, with the job API, the coordinator and the inbox."""
    confine()
    stage, coordinator, cleaner = Ingestion(runtime), Coordinator(runtime), Cleaner(runtime)
    routines = {
        Inbox(runtime).poll: INBOX_EVERY_S,
        cleaner.remove_ended_work: WORK_EVERY_S,
        cleaner.remove_stale_jobs: runtime.settings.stall_s / 2,
    }
    return Service(
        {
            "IngestionService": (add_IngestionServiceServicer_to_server, stage),
            "JobService": (add_JobServiceServicer_to_server, JobServicer(runtime)),
        },
        {STEP_PLANNING: partial(plan, runtime), STEP_INGESTION: stage.handle},
        {STEP_PLANNING, STEP_INGESTION},
        [
            coordinator.run,
            partial(
                run_periodically, runtime.bus.ensure_topics, runtime.settings.stall_s, runtime, lambda: True
            ),
            *(partial(run_periodically, *each, runtime, coordinator.is_leader) for each in routines.items()),
        ],
    )
