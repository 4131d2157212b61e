"""A function call in a child process, which reports progress and can be cancelled."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..errors import CRASHED, InputError, JobFailed
from ..progress import Progress, silent
from .threads import SINGLE_THREADED_BLAS
from .worker import decode, encode

START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from mr_lesion_common.execution import worker; worker.main()"
)


class Job[Returned]:
    """Calls a module-level function with these arguments and a `progress` of its own.

    The child ends by itself once its input closes: on `cancel`, and when this process ends in any way.
    """

    result: Returned

    def __init__[**Parameters](
        self,
        target: Callable[Parameters, Returned],
        /,
        *arguments: Parameters.args,
        **options: Parameters.kwargs,
    ) -> None:
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._orders: queue.Queue[bytes] = queue.Queue()
        self._ready = self._stopping = False
        self.process = subprocess.Popen(
            [sys.executable, "-c", START, json.dumps(list(map(str, sys.path)))],
            env=os.environ | SINGLE_THREADED_BLAS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._orders.put(encode("call", (target, arguments, options), level=0))
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, daemon=True).start()

    def poll(self, progress: Progress = silent, seconds: float = 0.02) -> bool:
        """Pass on progress for a moment. True once `result` is there; a failure is raised.

        Waiting here is also what lets the pipes' threads run inside Slicer.
        """
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            try:
                line = self._lines.get(timeout=left)
            except queue.Empty:
                break
            value: Any
            kind, value = decode(line) if line else ("error", (CRASHED, False))
            if kind == "step":
                self._ready = True
                if self._stopping:
                    self.stop_early()
                progress(value)
                continue
            self.cancel()
            if kind == "error":
                raise (InputError if value[1] else JobFailed)(value[0])
            self.result = value
            return True
        return False

    def wait(self, progress: Progress = silent) -> Returned:
        try:
            while not self.poll(progress, 0.2):
                pass
        finally:
            self.cancel()
        return self.result

    def stop_early(self) -> None:
        """End at the next stoppable step, keeping the result so far."""
        self._stopping = not self._ready  # Until then the order would be read along with the call.
        if self._ready:
            self._orders.put(b'{"stop": true}\n')

    def cancel(self) -> None:
        self._orders.put(b"")
        self._writer.join(0.2)

    def _write(self) -> None:
        assert self.process.stdin
        with suppress(OSError), self.process.stdin as pipe:
            for order in iter(self._orders.get, b""):
                pipe.write(order)
                pipe.flush()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            for line in pipe:
                if line.startswith(b'{"') and line.endswith(b"\n"):  # A launcher may print lines too.
                    self._lines.put(line)
        self._lines.put(b"")
        self.process.wait()
