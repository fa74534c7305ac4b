"""Times as Markdown tables, and their ratios."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

Row = tuple[object, dict[str, float]]  # a case, and seconds by entrant; NaN where one never reached the gap


@dataclass(frozen=True)
class Ratio:
    """How many times faster `ours` is than `peer`, over the cases that the peer finished."""

    ours: str
    peer: str
    summary: Callable[[list[float]], float] = geometric_mean

    def line(self, rows: list[Row]) -> str | None:
        finished = [times for _, times in rows if not math.isnan(times.get(self.peer, math.nan))]
        if not (ratios := [times[self.peer] / times[self.ours] for times in finished]):
            return None
        found = math.nan if any(map(math.isnan, ratios)) else self.summary(ratios)
        kind = "least" if self.summary is min else "mean"
        return f"- {self.ours} against {self.peer}, {kind} of {len(ratios)}: {found:.2f}×"


def show(title: str, measured: Iterable[Row], *ratios: Ratio) -> None:
    """Each row is printed as soon as it is measured."""
    print(f"\n### {title}\n", flush=True)
    rows: list[Row] = []
    for case, times in measured:
        if not rows:
            print(f"| ms | {' | '.join(times)} |\n|---|{'--:|' * len(times)}")
        rows.append((case, times))
        print(f"| {case} | {' | '.join(map(_milliseconds, times.values()))} |", flush=True)
    print("", *filter(None, (ratio.line(rows) for ratio in ratios)), sep="\n", flush=True)


def _milliseconds(seconds: float) -> str:
    return "never" if math.isnan(seconds) else f"{seconds * 1000:,.{int(seconds < 0.1) + int(seconds < 0.01)}f}"
