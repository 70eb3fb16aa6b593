"""Looks at a cluster from behind: into its bucket, its topics and its results."""

from collections.abc import Mapping
from pathlib import Path
from threading import Event
from typing import Any

import geopandas
import pyogrio
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from bornage_services.runtime.store import Store
from bornage_services.settings import ServiceSettings
from cluster.local import Cluster
from cluster.waiting import PATIENCE_S


def settings_of(cluster: Cluster) -> ServiceSettings:
    """Return the settings that a cluster's services have."""
    given: dict[str, Any] = {
        name.removeprefix("BORNAGE_").lower(): value for name, value in cluster.environment.items()
    }
    return ServiceSettings(
        **{name: given[name] for name in given.keys() & ServiceSettings.model_fields.keys()}
    )


def store_of(cluster: Cluster) -> Store:
    """Return a cluster's bucket, which waits out outages."""
    return Store(settings_of(cluster)).retrying(Event())


def events(cluster: Cluster, *names: str) -> list[Any]:
    """Return all events that some topics hold."""
    with KafkaConsumer(bootstrap_servers=cluster.address("kafka")) as consumer:
        topics = [f"bornage.{name}" for name in names]
        parts = [
            TopicPartition(topic, each) for topic in topics for each in consumer.partitions_for_topic(topic)
        ]
        consumer.assign(parts)
        consumer.seek_to_beginning()
        ends, found = consumer.end_offsets(parts), list[Any]()
        while any(consumer.position(part) < end for part, end in ends.items()):
            found += [event for batch in consumer.poll(200).values() for event in batch]
    return found


def send(cluster: Cluster, messages: list[tuple[str, int, bytes]]) -> None:
    """Write events to Kafka. Each is given as its topic, its partition and its content."""
    with KafkaProducer(bootstrap_servers=cluster.address("kafka"), enable_idempotence=False) as producer:
        for sent in [producer.send(topic, content, partition=part) for topic, part, content in messages]:
            sent.get(PATIENCE_S)


def layers_of(result: Path) -> dict[str, Any]:
    """Return the layers of a result that have geometries."""
    return {
        name: geopandas.read_file(result, layer=name) for name, kind in pyogrio.list_layers(result) if kind
    }


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Return the names of the layers that differ in order, fields, CRS or any coordinate."""
    return [
        name
        for name in {**one, **other}
        if not (name in one and name in other and one[name].crs == other[name].crs)
        or not one[name].to_wkb().equals(other[name].to_wkb())
    ]
