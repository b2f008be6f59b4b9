"""Child processes that cannot outlive us, even if we are killed."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from capmox_py.lab.kubernetes.errors import LabError

# Reads a pipe that only we hold, and kills its own process group when that closes. It has to survive the SIGHUP that
# an orphaned group gets if a member is stopped.
_KEEPER = "trap '' HUP INT TERM; read -r _; kill -s KILL 0"


class Processes:
    """They run in `folder` and log there. Their group is not the terminal's, so Ctrl-C lets us stop them in order."""

    def __init__(self, bin_dir: Path, folder: Path, lock_fd: int) -> None:
        self._bin_dir = bin_dir
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        # The keeper shares the folder's lock, which thus lasts as long as the processes.
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
            pass_fds=[lock_fd],
        )

    def start(self, name: str, flags: dict[str, object]) -> None:
        command = [str(self._bin_dir / name), *(f"--{flag}={value}" for flag, value in flags.items())]
        with self._log_of(name).open("wb") as log:
            try:
                self._running[name] = subprocess.Popen(
                    command,
                    cwd=self._folder,
                    env={"GOGC": "200"},  # and none of the user's ETCD_ or proxy settings
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self._keeper.pid,
                )
            except OSError as error:
                raise LabError(f"cannot run {command[0]}: {error.strerror}") from error

    def check(self) -> None:
        """Raises if one of them has ended by itself."""
        for name, process in self._running.items():
            if process.poll() is not None:
                last_line = self._log_of(name).read_text(errors="replace").strip().rpartition("\n")[2]
                raise LabError(f"{name} ended with status {process.returncode}: {last_line} ({self._log_of(name)})")

    def signal(self, name: str, number: signal.Signals) -> None:
        process = self._running[name]
        process.send_signal(number)
        if number == signal.SIGSTOP:
            os.waitpid(process.pid, os.WUNTRACED)

    def end(self, name: str, grace_seconds: float = 0) -> None:
        if process := self._running.pop(name, None):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace_seconds)
            process.kill()
            process.wait()

    def close(self) -> None:
        for name in list(self._running):
            self.end(name)
        self._keeper.communicate()

    def _log_of(self, name: str) -> Path:
        return self._folder / f"{name}.log"
