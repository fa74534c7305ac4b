"""Runs one job: `python -m svmbench.workflow.job ORDERS KEY THREADS PATH...`

A job waits for a free core before it imports anything heavy, so that more jobs than cores can be started
without slowing a timed fit.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

from svmbench.errors import InputError
from svmbench.files import require_unchanged

# Each rule's job is the function of that name. It takes its orders and then the rule's paths.
HOMES = {
    **{rule: f"svmbench.experiment.{rule}" for rule in ("prepare", "select", "vary", "measure", "aggregate")},
    **dict.fromkeys(("draw", "summarise", "archive"), "svmbench.workflow.finishing"),
}
# Their outputs have fixed names, so each also leaves a stamp that is named after all that it depends on.
STAMPED = ("aggregate", "draw", "summarise", "archive")


def run(orders_file: str, key: str, threads: str, *given: str) -> None:
    from svmbench.isolation import core_slot

    everything = json.loads(Path(orders_file).read_bytes())
    rule, orders = everything["jobs"][key]
    timing = orders.get("timing", {"exclusive": False, "threads": int(threads)})
    paths = [*map(Path, given)]
    stamping = _stamping(paths.pop(0)) if rule in STAMPED else nullcontext()
    with core_slot(timing["exclusive"], timing["threads"]), stamping:
        function = getattr(import_module(HOMES[rule]), rule)
        require_unchanged(everything["code"].get(rule, {}))
        function(get_type_hints(function)["job"].model_validate(orders | {"cores": int(threads)}), *paths)


@contextmanager
def _stamping(stamp: Path) -> Iterator[None]:
    """Earlier stamps go first, or a return to earlier settings would find its job finished."""
    for earlier in stamp.parent.glob("*"):
        earlier.unlink()
    yield
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()


if __name__ == "__main__":
    try:
        run(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"\nsvmbench: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)
