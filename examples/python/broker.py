"""Connect to RabbitMQ as Piecewise does. send.py and consume.py share this."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import AMQPError, ChannelClosedByBroker

Headers = Mapping[str, str | bytes | int]

NOT_FOUND = 404
PERSISTENT = 2
THIRTY_DAYS_MS = 30 * 24 * 60 * 60 * 1000

# The arguments that Piecewise creates its queues with.
QUORUM: Headers = {"x-queue-type": "quorum", "x-delivery-limit": 1_000_000}
FILE_QUEUE: Headers = {**QUORUM, "x-single-active-consumer": True}
RECEIPT_QUEUE: Headers = {**QUORUM, "x-expires": THIRTY_DAYS_MS, "x-message-ttl": THIRTY_DAYS_MS}


@contextmanager
def open_queue(url: str, queue: str | None) -> Iterator[tuple[BlockingChannel, str]]:
    """Yield a channel and the queue's name, which is `queue` or else the URL's."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    queue_in_url = options.pop("queue", None)
    queue = queue or queue_in_url
    if not queue:
        sys.exit("the URL names no queue: add ?queue=NAME")
    if options or "," in parts.netloc.rpartition("@")[2]:
        sys.exit("this example takes a URL with one host, and no parameter but queue")

    if parts.username and parts.password is None:
        parts = parts._replace(netloc=parts.netloc.replace("@", ":@"))  # pika fails without the colon
    parameters = pika.URLParameters(parts._replace(query="").geturl())
    if not parts.password and "PIECEWISE_AMQP_PASSWORD" in os.environ:
        parameters.credentials = pika.PlainCredentials(parameters.credentials.username, os.environ["PIECEWISE_AMQP_PASSWORD"])
    parameters.heartbeat = 0  # pika cannot answer heartbeats while we work on a large file

    try:
        with pika.BlockingConnection(parameters) as connection:
            channel = connection.channel()
            channel.confirm_delivery()  # publishing now raises unless the broker has the message
            create_if_missing(channel, queue, FILE_QUEUE)
            yield channel, queue
    except AMQPError as error:
        sys.exit(f"the broker at {parameters.host}:{parameters.port}: {error!r}")


def create_if_missing(channel: BlockingChannel, queue: str, arguments: Headers) -> None:
    """Create a queue, and leave one that exists as it is."""
    try:
        # The broker closes a channel that asks for a missing queue, so ask on a spare one.
        with channel.connection.channel() as spare:
            spare.queue_declare(queue, passive=True)
    except ChannelClosedByBroker as error:
        if error.reply_code != NOT_FOUND:
            raise
        channel.queue_declare(queue, durable=True, arguments=dict(arguments))


def publish(channel: BlockingChannel, queue: str, headers: Headers, body: bytes) -> None:
    """Return once the broker has stored the piece."""
    properties = pika.BasicProperties(headers=dict(headers), delivery_mode=PERSISTENT)
    channel.basic_publish("", queue, body, properties, mandatory=True)
