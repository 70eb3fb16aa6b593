"""The matching service."""

from bornage.inputs.vectors import confine
from bornage_services.matching.call import Matching
from bornage_services.matching.task import MatchingTasks
from bornage_services.runtime.context import Runtime, Service
from bornage_services.v1.events_pb2 import STEP_GEOREFERENCING, STEP_JOINING, STEP_MATCHING
from bornage_services.v1.matching_pb2_grpc import add_MatchingServiceServicer_to_server as add


def service(runtime: Runtime) -> Service:
    confine()
    tasks = MatchingTasks(runtime)
    handlers = {STEP_GEOREFERENCING: tasks.place, STEP_JOINING: tasks.join, STEP_MATCHING: tasks.finish}
    return Service({"MatchingService": (add, Matching(runtime))}, handlers)
