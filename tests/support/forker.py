"""Starts Python programs by forking a process that has already done their slow imports.

Each child is a real process with its own folder, output and exit status. Importing Scrapy or
statsmodels afresh for each would take half of the suite's time.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


class Forker:
    def __init__(self, modules, env):
        command = [sys.executable, "-P", __file__, *modules]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._parent = subprocess.Popen(command, env=env, text=True, **pipes)

    def start(self, script, args, folder, stdout, stderr, env=None):
        job = {"script": script, "args": args, "folder": folder, "output": [stdout, stderr]}
        job["env"] = env or {}
        for path in job["output"]:
            path.touch()
        print(json.dumps(job, default=str), file=self._parent.stdin, flush=True)
        return Child(int(self._parent.stdout.readline()), _status_path(stdout))

    def close(self):
        self._parent.communicate()


class Child:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, pid, status_path):
        self.pid = pid
        self._status_path = status_path

    def poll(self):
        status = self._status_path.read_text() if self._status_path.exists() else ""
        return int(status) if status else None

    def wait(self, timeout_s=240):
        deadline = time.monotonic() + timeout_s
        while (status := self.poll()) is None:
            assert time.monotonic() < deadline, "the process did not end"
            time.sleep(0.01)
        return status

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _status_path(stdout):
    return Path(stdout).with_suffix(".status")


def _next_job():
    """Returns in each child, with its job. A process in between waits for the child's status."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while line := sys.stdin.readline():
        if os.fork():
            continue
        job = json.loads(line)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if not (pid := os.fork()):
            return job
        print(pid, flush=True)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        _status_path(job["output"][0]).write_text(str(status))
        break
    os._exit(0)


def _run(job):
    os.chdir(job["folder"])
    os.environ.update(job["env"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(job["output"], start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    sys.argv = [job["script"], *job["args"]]
    runpy.run_path(job["script"], run_name="__main__")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with suppress(ModuleNotFoundError):  # older Scrapy needs fewer
            importlib.import_module(name)
    gc.freeze()  # or each child would copy and search it all as it exits
    _run(_next_job())
