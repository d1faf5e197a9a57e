"""Each run's estimate beside its time, from a cache that holds only weights.

python tests/perf/estimates.py ["OPTIONS OF A RUN"...]
"""

import shlex
import subprocess
import sys

from compare import BENCH, cold
from measure import measure

RUNS = [
    "densenet201_lr",
    "resnet18_xgb",
    "resnet18 --protocol cv2 --shares 0.25",
    "resnet18 --protocol cv2 --budget paper --aug none --set epochs=2",
    "auto --protocol cv2 --time-limit 3m",
]
ESTIMATE = """
import sys
from bench.api import runs
from bench.cli.app import main

def dry_run_request(*arguments, request=runs.dry_run_request):
    spec, schedule = request(*arguments)
    print(schedule.seconds)
    return spec, schedule

runs.dry_run_request = dry_run_request
main()
"""

if __name__ == "__main__":
    print("| run | estimate | time | ratio | memory |\n| --- | ---: | ---: | ---: | ---: |")
    for options in sys.argv[1:] or RUNS:
        arguments = ["run", "--method", *shlex.split(options)]
        with cold() as environment:
            command = [sys.executable, "-c", ESTIMATE, *arguments, "--dry-run"]
            estimate = float(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
            run = measure([*BENCH, *arguments], env=environment)
        figures = f"{estimate:.0f} s | {run.seconds:.0f} s | {run.seconds / estimate:.2f} | {run.gigabytes:.1f} GB"
        print(f"| `{options}` | {figures} |", flush=True)
