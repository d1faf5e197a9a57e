"""Wall time and peak memory of a command and all its processes: python tests/perf/measure.py COMMAND..."""

import contextlib
import subprocess
import sys
import time
from typing import NamedTuple

import psutil


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def measure(command, *, quiet=True, **options):
    """Memory is the peak of the processes' summed resident sizes, which counts shared libraries in each."""
    started, peak = time.perf_counter(), 0
    errors = subprocess.DEVNULL if quiet else None
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, **options)
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        with contextlib.suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=0.5)
            break
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measured(time.perf_counter() - started, peak / 1e9, output)


if __name__ == "__main__":
    seconds, gigabytes, output = measure(sys.argv[1:], quiet=False)
    print(f"{output}{seconds:.1f} s, peak {gigabytes:.1f} GB")
