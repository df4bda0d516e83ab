"""Checking that all hosts of a job have the same data and the same model."""

import json

import tensorflow as tf

from service.data.files import InvalidData, Source
from service.protocol import Cluster
from service.training.distribution.barrier import HostLost
from service.training.distribution.channel import Channel
from service.training.model.trainable import TrainableModel

Facts = dict[str, dict[str, str]]


class HostsDiffer(Exception):
    """No fault of any one host: each can still run other jobs."""


# The chief has pinned its revision by now, so the next attempt has the same one on all hosts.
# It comes first, as the rows and the variables may follow from it.
ERRORS = {"pretrained model": HostLost, "data": InvalidData, "model": HostsDiffer}


def check_consistency(facts: Facts, cluster: Cluster, channel: Channel) -> None:
    """Every host raises the same error, so it does not matter whose is heard first."""
    own = json.dumps(facts).encode()
    chiefs: Facts = json.loads(channel.broadcast(None if cluster.rank else own))
    errors = []
    for rank, address in list(enumerate(cluster.addresses))[1:]:
        others: Facts = json.loads(channel.broadcast(own if rank == cluster.rank else None))
        for topic, error in ERRORS.items():
            errors += [
                error(
                    f"The job's hosts differ in their {topic}: {name} is {first} on "
                    f"{cluster.addresses[0]} and {other} on {address}."
                )
                for name in chiefs[topic] | others[topic]
                if (first := chiefs[topic].get(name, "missing"))
                != (other := others[topic].get(name, "missing"))
            ][:1]
    if errors:
        raise errors[0]


def facts_of(sources: list[Source], rows: int, model: TrainableModel) -> Facts:
    return {
        "pretrained model": {"the hub's revision": str(model.builder.revision)},
        "data": {
            "the number of training rows": str(rows),
            **{f"the SHA-256 of {each.name}": each.sha256 for each in sources},
        },
        "model": {
            "TensorFlow's version": tf.__version__,
            "the base's SHA-256": model.builder.base.sha256 if model.builder.base else "none",
            **{
                f"variable {place}": f"{row.name} ({row.role}, {row.dtype} {row.shape})"
                for place, row in enumerate(weight.row for weight in model.weights)
            },
        },
    }
