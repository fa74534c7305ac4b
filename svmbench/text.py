"""Text for people: counts and lists in a message, tables for a terminal, and signs of life from a long job."""

import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 15


def with_progress(items: Sequence[Item], describe: Callable[[Item], str]) -> Iterator[Item]:
    last = time.monotonic()
    for number, item in enumerate(items, 1):
        if time.monotonic() - last > QUIET_SECONDS:
            print(f"  {describe(item)} ({number} of {len(items)})", flush=True)
            last = time.monotonic()
        yield item


def aligned(rows: Iterable[Sequence[str]], right: Container[int] = ()) -> str:
    """A table for a terminal. The columns numbered in `right` are set flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ([(cell.rjust if i in right else cell.ljust)(widths[i]) for i, cell in enumerate(row)] for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def printable(text: str) -> str:
    """Control characters from a file are shown, not sent to the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def as_cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula. An apostrophe stops that, and so is escaped too."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else value


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(values: Sequence[object], most: int = 5) -> str:
    """The first few values, for a message."""
    shown = ", ".join(quoted(value) if isinstance(value, str) else str(value) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")
