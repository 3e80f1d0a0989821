"""Send a file that `piecewise receive` verifies and lands.

    python3 send.py 'amqp://user:password@host/?queue=files' payroll.csv
"""

import argparse
import hashlib
import math
import os
import stat
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import broker

PIECE_SIZE = 1024 * 1024


def cut(path: Path) -> Iterator[tuple[broker.Headers, bytes]]:
    """Yield the headers and the body of each piece."""
    with path.open("rb") as source:
        before = os.fstat(source.fileno())
        if not stat.S_ISREG(before.st_mode):
            sys.exit(f"{str(path)!r} is no regular file")
        total = max(1, math.ceil(before.st_size / PIECE_SIZE))  # an empty file is one empty piece
        transfer_id = uuid.uuid4().hex
        checksum = hashlib.sha256()
        for number in range(1, total + 1):
            body = source.read(PIECE_SIZE)
            checksum.update(body)
            # Only the first four are required.
            headers: dict[str, str | bytes | int] = {
                "TransferId": transfer_id,
                "PieceNumber": number,
                "TotalPieceCount": total,
                "TargetName": os.fsencode(path.name),  # a name need not be UTF-8
                "ChecksumAlgorithm": "SHA256",
                "Permissions": f"{before.st_mode & 0o777:04o}",
            }
            if number == total:
                # Nothing lands without the last piece, so hold it back if the file has changed.
                after = os.fstat(source.fileno())
                if source.tell() != before.st_size or source.read(1) or after.st_ctime_ns != before.st_ctime_ns:
                    sys.exit(f"{str(path)!r} changed while it was read: send it again")
                headers["Checksum"] = checksum.hexdigest()
                headers["FileSize"] = before.st_size
            yield headers, body


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("queue", nargs="?", help="in place of the URL's queue")
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    try:
        with broker.open_queue(arguments.url, arguments.queue) as (channel, queue):
            for headers, body in cut(arguments.file):
                broker.publish(channel, queue, headers, body)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
