"""The `isobit serve` process that does this interpreter's work. docs/serve.md describes its messages."""

import atexit
import contextlib
import io
import itertools
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, cast

import msgpack

from ._node import command_line
from .errors import AnalysisError, BackendError, InputError, IsobitError

Message = dict[str, Any]

PROTOCOL = 1
LENGTH_BYTES = 4
#: How long a cancelled job, or a server that is told to leave, may take before it is killed.
GRACE_SECONDS = 3.0
#: How long a reply is watched for, before this process sleeps.
WATCH_SECONDS = 0.0003
ERRORS = {error.__name__: error for error in (InputError, AnalysisError, BackendError)}


class Server:
    """One process, which answers one request at a time."""

    def __init__(self) -> None:
        self.launcher = os.environ.get("ISOBIT")
        #: The ids of the models that are loaded, by their owners' tokens.
        self.models: dict[str, int] = {}
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._is_inside_frame = False
        # In a session of its own, it does not get the terminal's Ctrl-C, which is only to cancel a job.
        self._process = subprocess.Popen(
            [*command_line(), "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        self._requests = cast(io.FileIO, self._process.stdin)
        self._replies = io.BufferedReader(cast(io.FileIO, self._process.stdout))
        self._poll = select.poll() if sys.platform == "linux" else None
        if self._poll is not None:
            self._poll.register(self._replies, select.POLLIN)
        try:
            hello = self._receive()["hello"]
            if hello["protocol"] != PROTOCOL:
                raise BackendError(f"isobit {hello['isobit']} is not of this package's version: check $ISOBIT.")
        except BaseException:
            self._kill()
            raise
        self._is_inside_frame = False

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def request(self, message: Message, listener: Callable[[Message], None] = lambda _: None) -> Message:
        """Gives the reply that has `done`. `listener` gets the progress, warnings and notes before it.

        Whatever interrupts the wait, such as Ctrl-C, cancels the request.
        """
        with self._lock:
            number = next(self._ids)
            frame = _frame_of({"id": number, **message})
            reply: Message = {}
            try:
                self._send(frame)
                self._watch_briefly()
                while not _is_last(reply := self._receive()):
                    self._is_inside_frame = False
                    listener(reply)
                self._is_inside_frame = False
            except BaseException:
                if not _is_last(reply):
                    self._cancel(number)
                raise
        if "error" in reply:
            raise _exception_of(**reply["error"])
        return reply

    def close(self) -> None:
        """Lets the process leave, which it does when its input ends."""
        self._requests.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        self._kill()

    def disown(self) -> None:
        """In a forked child, lets go of the parent's process."""
        self._requests.close()
        self._replies.raw.close()
        self._process.returncode = 0

    def _cancel(self, number: int) -> None:
        """Keeps the process if the job stops in time, and if no frame was cut in two."""
        if self._is_inside_frame or not self.is_running:
            return self._kill()
        deadline = threading.Timer(GRACE_SECONDS, self._process.kill)
        try:
            deadline.start()
            self._send(_frame_of({"op": "cancel", "id": number}))
            while not _is_last(self._receive()):
                pass
            self._is_inside_frame = False
        except BaseException:
            self._kill()
        finally:
            deadline.cancel()

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._requests.close()
        self._replies.close()

    def _send(self, frame: bytes) -> None:
        self._is_inside_frame = True
        rest = memoryview(frame)
        try:
            while rest:
                rest = rest[self._requests.write(rest) :]
        except BrokenPipeError:
            raise self._death() from None
        self._is_inside_frame = False

    def _receive(self) -> Message:
        """The caller clears `_is_inside_frame` once it holds the reply."""
        # The long wait is here, where an interrupt takes nothing from the stream.
        self._replies.peek(1)
        self._is_inside_frame = True
        length = int.from_bytes(self._replies.read(LENGTH_BYTES), "little")
        body = self._replies.read(length)
        if length == 0 or len(body) < length:
            raise self._death()
        return cast(Message, msgpack.unpackb(body))

    def _watch_briefly(self) -> None:
        """Waking a process that has gone to sleep takes longer than a small likelihood does."""
        if self._poll is not None:
            end = time.perf_counter() + WATCH_SECONDS
            while not self._poll.poll(0) and time.perf_counter() < end:
                os.sched_yield()

    def _death(self) -> BackendError:
        status = self._process.wait()
        cause = f"was killed by signal {-status}, perhaps for lack of memory" if status < 0 else f"exited with {status}"
        return BackendError(f'"isobit serve" {cause}. The next call starts another.')


def _is_last(reply: Message) -> bool:
    return "done" in reply or "error" in reply


def _frame_of(message: Message) -> bytes:
    try:
        body: bytes = msgpack.packb(message)
        return len(body).to_bytes(LENGTH_BYTES, "little") + body
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!r} cannot be written as UTF-8") from None
    except (OverflowError, ValueError):
        raise InputError("a number or the data are too large to send: give data of over 4 GiB as files") from None


def _exception_of(name: str, message: str) -> IsobitError:
    if name in ERRORS:
        return ERRORS[name](message)
    return IsobitError(f"{message} (a fault in isobit; set ISOBIT_DEBUG=1 to see where)")


_current: Server | None = None
_starting = threading.Lock()


def server() -> Server:
    """The running server, or a new one."""
    global _current
    with _starting:
        if _current is None or not _current.is_running or _current.launcher != os.environ.get("ISOBIT"):
            shutdown()
            _current = Server()
        return _current


@atexit.register
def shutdown() -> None:
    """Ends the process that does the work, and so frees its memory and its card. The next call starts another."""
    global _current
    leaving, _current = _current, None
    if leaving is not None:
        leaving.close()


def _forget_after_fork() -> None:
    global _current, _starting
    if _current is not None:
        _current.disown()
    _current, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
