from threading import Event

import pytest

from bornage_services.runtime.bus import Bus
from cluster.inspection import settings_of
from cluster.waiting import until


@pytest.mark.parametrize("turn", range(6))
def test_a_consumer_that_polls_briefly_gets_its_partitions(cluster, turn):
    own = {"namespace": f"brief-{turn}", "kafka_partitions": 1}
    bus = Bus(settings_of(cluster).model_copy(update=own), Event())
    with bus.consumer("ocr") as consumer:
        assert until(lambda: bus.poll(consumer, 1) or consumer.assignment(), "a partition")
    bus.close()
