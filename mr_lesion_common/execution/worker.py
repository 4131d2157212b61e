"""The child process behind `Job`: one function call, spoken in ASCII JSON lines.

The first line in holds the call; a later line asks to stop early, and the end of input cancels.
Lines out are {"step": …}, then one of {"result": …} or {"error": …}. Images travel in these lines
too, so that no patient data touches the disk.
"""

import _thread
import base64
import json
import os
import pickle
import signal
import sys
import threading
import time
import zlib
from typing import Any

from ..errors import InputError, StopEarly, explain
from ..progress import Step

GRACE_SECONDS = 2


def encode(kind: str, value: object, level: int = 1) -> bytes:
    packer = zlib.compressobj(level, strategy=zlib.Z_RLE)  # Images repeat only in runs of background.
    payload = base64.b64encode(packer.compress(pickle.dumps(value)) + packer.flush())
    return b'{"%b": "%b"}\n' % (kind.encode(), payload)


def decode(line: bytes) -> tuple[str, Any]:
    [(kind, payload)] = json.loads(line).items()
    return kind, pickle.loads(zlib.decompress(base64.b64decode(payload)))


def main() -> None:
    # Libraries print to standard output, so the protocol gets a private copy of it.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    stop = threading.Event()
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A parent started in the background passes on "ignore".

    def send(kind: str, value: object) -> None:
        channel.write(encode(kind, value))
        channel.flush()

    def progress(step: Step) -> None:
        send("step", step)
        if step.stoppable and stop.is_set():
            raise StopEarly

    def read_orders() -> None:
        while os.read(0, 64):
            stop.set()
        _thread.interrupt_main()  # Lets half-written outputs be removed.
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    try:
        function, arguments, options = decode(sys.stdin.buffer.readline())[1]
        send("step", Step("Starting"))
        threading.Thread(target=read_orders, daemon=True).start()
        send("result", function(*arguments, **options, progress=progress))
    except Exception as error:
        send("error", (explain(error), isinstance(error, InputError)))
    finally:
        os._exit(0)
