"""Runs one job: `python -m svmbench.workflow.job ORDERS KEY THREADS PATH...`

A job waits for a free core before it imports anything heavy, so that more jobs than cores can be started
without slowing a timed fit.
"""

import json
import sys
from importlib import import_module
from inspect import signature
from pathlib import Path

from svmbench.errors import InputError
from svmbench.isolation import core_slot

# Each kind of job is the function of that name. It takes its orders and then the rule's paths.
HOMES = {
    "prepare": "experiment.prepare",
    "select": "experiment.select",
    "vary": "experiment.vary",
    "measure": "experiment.measure",
    "aggregate": "workflow.finishing",
    "draw": "workflow.finishing",
    "summarise": "workflow.finishing",
    "archive": "workflow.finishing",
}


def run(orders_file: str, key: str, threads: str, *paths: str) -> None:
    kind, orders = json.loads(Path(orders_file).read_bytes())[key]
    timing = orders.get("timing", {"exclusive": False, "threads": int(threads)})
    with core_slot(timing["exclusive"], timing["threads"]):
        function = getattr(import_module(f"svmbench.{HOMES[kind]}"), kind)
        job_type = signature(function).parameters["job"].annotation
        function(job_type.model_validate(orders | {"cores": int(threads)}), *map(Path, paths))


if __name__ == "__main__":
    try:
        run(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"\nsvmbench: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)
