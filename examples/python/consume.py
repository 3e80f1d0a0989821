"""Save and print the files in a queue, send their receipts, and exit when it is empty.

    python3 consume.py 'amqp://user:password@host/?queue=files' --into consumed

Pieces can come twice or out of order, and a receipt lets the sender delete its source. So:

1. Each piece is synced to disk before it is acknowledged.
2. When all are there, they are joined into FOLDER/KEY/NAME and verified. Each transfer
   has a KEY of its own, so no file replaces another.
3. process() gets the file. Only then does the receipt go.

The exit code is 1 if a file was refused or still lacks pieces. Its pieces stay in FOLDER.
"""

import argparse
import hashlib
import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from pika.adapters.blocking_connection import BlockingChannel

import broker

DEFAULT_FOLDER = Path(__file__).resolve().with_name("consumed")  # the same from any working folder
IDLE_SECONDS = 5
ALGORITHMS = ("SHA256", "SHA512", "SHA1", "MD5")
MAX_GAPS_IN_A_RECEIPT = 1000

Receipt = dict[str, str]


def process(path: Path) -> None:
    """Put your own work here. After a crash, it can be called again for the same file."""
    with path.open("rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer)
    sys.stdout.buffer.flush()


class Refused(Exception):
    """A file that must not be taken."""


class Transfer:
    """The pieces of one file. All that is known of them is on disk, so it outlasts a crash."""

    def __init__(self, root: Path, headers: broker.Headers) -> None:
        self.name = text(headers, "TargetName")
        identity = os.fsencode(text(headers, "TransferId") + "\0" + self.name)
        self.key = hashlib.sha256(identity).hexdigest()[:32]
        self.folder = root / self.key
        self.pieces = root / ".pieces" / self.key
        self.last_headers = self.pieces / "last.json"
        self.sent_receipt = root / ".receipts" / self.key

    def take(self, headers: broker.Headers, body: bytes) -> Receipt | None:
        """Store a piece, and return the receipt that is due, if any."""
        if self.sent_receipt.exists():
            receipt: Receipt = json.loads(self.sent_receipt.read_bytes())
            return receipt

        number = int(headers["PieceNumber"])
        header_size = int(headers.get("RepeatedHeaderSize") or 0)  # these bytes are a copy of the file's start
        self.write(self.pieces / str(number), [body[header_size:]])
        is_last = number == int(headers["TotalPieceCount"])
        if is_last:
            kept = {name: text(headers, name) for name in ("TotalPieceCount", "ChecksumAlgorithm", "Checksum")}
            self.write(self.last_headers, [json.dumps(kept).encode()])
        if not self.last_headers.exists():
            return None

        last: dict[str, str] = json.loads(self.last_headers.read_bytes())
        numbers = range(1, int(last["TotalPieceCount"]) + 1)
        missing = (str(n) for n in numbers if not (self.pieces / str(n)).exists())
        gaps = ",".join(itertools.islice(missing, MAX_GAPS_IN_A_RECEIPT))
        if gaps:
            return {"outcome": "gaps", "missing": gaps} if is_last else None
        try:
            return self.finish(numbers, last["ChecksumAlgorithm"] or "SHA256", last["Checksum"])
        except Refused as reason:
            return {"outcome": "refused", "reason": str(reason)}

    def finish(self, numbers: range, algorithm: str, checksum: str) -> Receipt:
        """Join the pieces, process the file, and remember that it is done."""
        if not is_safe_name(self.name):
            raise Refused("its name is no plain relative path")
        if algorithm not in ALGORITHMS:
            raise Refused(f"send it with --checksum {' or '.join(ALGORITHMS)}")
        path = self.folder / self.name
        if self.name.endswith("/"):
            make_folder(path)
        else:
            self.write(path, self.read_verified(numbers, algorithm, checksum))
            process(path)
        receipt = {"outcome": "landed", "name": f"{self.key}/{self.name}", "checksum": checksum}
        self.write(self.sent_receipt, [json.dumps(receipt).encode()])
        shutil.rmtree(self.pieces)
        print(f"saved {str(path)!r}", file=sys.stderr)
        return receipt

    def read_verified(self, numbers: range, algorithm: str, checksum: str) -> Iterator[bytes]:
        """Yield the pieces in order, and raise at the end if they are not what was sent."""
        digest = hashlib.new(algorithm.lower())
        for number in numbers:
            body = (self.pieces / str(number)).read_bytes()
            digest.update(body)
            yield body
        if checksum and digest.hexdigest() != checksum:
            raise Refused(f"its checksum is {digest.hexdigest()}, not {checksum}")

    def write(self, path: Path, chunks: Iterable[bytes]) -> None:
        """Write a file that survives a power loss, and is either whole or not there."""
        make_folder(self.pieces)
        temporary = self.pieces / "temporary"
        with temporary.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        make_folder(path.parent)
        temporary.replace(path)
        sync_folder(path.parent)


def text(headers: broker.Headers, name: str) -> str:
    """Return a header as text, or "" if it is absent. pika gives bytes for a name that is not UTF-8."""
    value = headers.get(name)
    if value is None:
        return ""
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)


def is_safe_name(name: str) -> bool:
    parts = os.fsencode(name).removesuffix(b"/").split(b"/")
    return all(part not in (b"", b".", b"..") and b"\0" not in part and len(part) <= 255 for part in parts)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700)  # the sources may be private
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_readable(headers: broker.Headers) -> None:
    """Exit on a piece that this example cannot read. The piece stays in the queue."""
    if not {"TransferId", "PieceNumber", "TotalPieceCount", "TargetName"} <= headers.keys():
        sys.exit("the next message in the queue is no piece: `piecewise receive` would set it aside")
    if headers.get("Compression") or headers.get("Sealing") or text(headers, "FormatVersion") not in ("", "1"):
        sys.exit("this consumer reads plain pieces: take this file with `piecewise receive`, and send without --compress, --key-file and --identity")


def send_receipt(channel: BlockingChannel, queue: str, headers: broker.Headers, receipt: Receipt) -> None:
    token = text(headers, "ReplyTo")
    if not token:
        return  # the sender asked for none
    receipt_queue = f"{queue}.receipts.{token}"
    broker.create_if_missing(channel, receipt_queue, broker.RECEIPT_QUEUE)
    properties = {"TransferId": headers["TransferId"], "PieceNumber": 1, "TotalPieceCount": 1, "TargetName": ".piecewise/receipt"}
    broker.publish(channel, receipt_queue, properties, json.dumps({"version": 1, **receipt}).encode())


def consume(channel: BlockingChannel, queue: str, root: Path) -> list[str]:
    """Empty the queue, and return a line for each file that has not landed."""
    unfinished: dict[str, str] = {}
    channel.basic_qos(prefetch_count=16)
    for delivery, properties, body in channel.consume(queue, inactivity_timeout=IDLE_SECONDS):
        if delivery is None:
            break
        headers: broker.Headers = properties.headers or {}
        if text(headers, "TargetName") == ".piecewise/cancel":
            print(f"its sender has cancelled the transfer {text(headers, 'TransferId')!r}", file=sys.stderr)
            channel.basic_ack(delivery.delivery_tag)
            continue
        check_readable(headers)
        transfer = Transfer(root, headers)
        print(f"{transfer.name!r}: piece {text(headers, 'PieceNumber')}", file=sys.stderr)
        receipt = transfer.take(headers, body)
        if receipt:
            send_receipt(channel, queue, headers, receipt)
        channel.basic_ack(delivery.delivery_tag)

        if receipt and receipt["outcome"] == "landed":
            unfinished.pop(transfer.key, None)
        else:
            reason = (receipt or {}).get("reason", "pieces are missing")
            unfinished[transfer.key] = f"{transfer.name!r} has not landed: {reason}. Its pieces are in {transfer.pieces}"
    return list(unfinished.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("queue", nargs="?", help="in place of the URL's queue")
    parser.add_argument("--into", type=Path, default=DEFAULT_FOLDER, metavar="FOLDER", help=f"default: {DEFAULT_FOLDER}")
    arguments = parser.parse_args()
    try:
        with broker.open_queue(arguments.url, arguments.queue) as (channel, queue):
            unfinished = consume(channel, queue, arguments.into)
    except OSError as error:
        sys.exit(str(error))
    if unfinished:
        sys.exit("\n".join(unfinished))


if __name__ == "__main__":
    main()
