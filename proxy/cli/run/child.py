"""Running a program so that, to a shell, it is as if ctxmode were not in between."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator

from proxy.cli.run.launch import CannotStart, Launch

_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGTSTP", "SIGBREAK")
_PASSED_ON = (*_FROM_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGCONT")


def run_child(launch: Launch, stderr: int) -> int:
    """The program's exit status, or 128 plus the number of the signal that ended it."""
    with _SignalRelay() as relay:
        try:
            # Descriptors that a shell opened for the program stay open. Ours close by themselves.
            child = subprocess.Popen(
                [launch.program, *launch.arguments],
                env=launch.environment,
                stderr=stderr,
                close_fds=False,
            )
        except OSError as error:
            raise CannotStart(f"{launch.program}: {error.strerror}.") from None
        relay.deliver_to(child)
        status = _wait(child, relay)
    return status if status >= 0 else 128 - status


def _wait(child: subprocess.Popen[bytes], relay: _SignalRelay) -> int:
    if sys.platform == "win32":
        return child.wait()
    while True:
        changed, status = os.waitpid(child.pid, os.WNOHANG | os.WUNTRACED)
        if not changed:
            relay.await_signal()
        elif os.WIFSTOPPED(status):
            # A shell takes the terminal back only when the process that it started has stopped.
            signal.raise_signal(signal.SIGSTOP)
        else:
            child.returncode = os.waitstatus_to_exitcode(status)
            return child.returncode


class _SignalRelay(contextlib.ExitStack):
    """Catches signals for the child, including any that come while it is being started."""

    def __init__(self) -> None:
        super().__init__()
        self._child: subprocess.Popen[bytes] | None = None
        self._early: set[int] = set()
        self._bell, ringer = map(self.enter_context, socket.socketpair())
        ringer.setblocking(False)
        self.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(ringer.fileno()))
        for number in _catchable():
            self.callback(signal.signal, number, signal.signal(number, self._caught))
        if sys.platform != "win32":
            usual = signal.signal(signal.SIGCHLD, lambda number, frame: None)
            self.callback(signal.signal, signal.SIGCHLD, usual)

    def await_signal(self) -> None:
        """Wait for any signal, such as the one that tells of a change in the child.

        One that lands on a thread of the proxy's would not interrupt a blocking `waitpid`.
        """
        self._bell.recv(1)

    def deliver_to(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        for number in self._early:
            os.kill(child.pid, number)

    def _caught(self, number: int, frame: object) -> None:
        if self._child is None:
            self._early.add(number)
        elif self._child.returncode is None and not _came_from_keyboard(number):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._child.pid, number)


def _catchable() -> Iterator[int]:
    """A signal that is ignored, as under `nohup`, stays so for the child."""
    for name in _PASSED_ON:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            yield number


def _came_from_keyboard(number: int) -> bool:
    """If so, the child has it already, and would take a second Ctrl-C as an order to quit."""
    if signal.Signals(number).name not in _FROM_KEYBOARD:
        return False
    if sys.platform == "win32":
        return True
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
