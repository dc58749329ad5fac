"""Starts crawls for the deployment benchmarks, and reads what they use. Linux only."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

FLAT_OUT = {
    "FRESHCAST_BUDGET": "1000000/minute",
    "FRESHCAST_INTERVAL": "1.5s",
    "FRESHCAST_MIN_INTERVAL": "1.5s",
    "FRESHCAST_HOST_DELAY": "0s",
}
_LONGEST_WAIT_S = 900


def start(
    arguments: list[str], settings: Mapping[str, object], folder: Path, prelude: str = ""
) -> subprocess.Popen[bytes]:
    """Run `freshcast` or `scrapy`, as the first argument says, after the code in `prelude`."""
    entry = {
        "freshcast": "freshcast.cli import main",
        "scrapy": "scrapy.cmdline import execute as main",
    }
    code = f"{prelude}\nfrom {entry[arguments[0]]}\nmain()"
    flags = [f"--set={name}={value}" for name, value in {"LOG_LEVEL": "INFO", **settings}.items()]
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    env |= {"PYTHONPATH": str(Path(__file__).parent), "OMP_NUM_THREADS": "1"}
    with (folder / "log").open("ab") as log:
        command = [sys.executable, "-c", code, *arguments[1:], *flags]
        return subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)


@contextmanager
def stopping(*processes: subprocess.Popen[bytes]) -> Iterator[None]:
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGINT)
        for process in processes:
            process.wait()


def wait_for(condition: Callable[[], object], *processes: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while not condition():
        if time.monotonic() > deadline or any(one.poll() is not None for one in processes):
            raise SystemExit("A crawl ended or stalled.")
        time.sleep(0.02)


def cpu_s(pid: int) -> float:
    """Of all its threads, in user and system mode."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6
