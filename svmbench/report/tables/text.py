"""Tables and text for a terminal."""

import textwrap

from svmbench.report.tables.table import Table
from svmbench.text import aligned, printable

LINE_WIDTH = 100


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), LINE_WIDTH, break_on_hyphens=False, break_long_words=False)


def text_table(table: Table) -> str:
    numbers = [place for place, kind in enumerate(table.kinds) if kind == "number"]
    return textwrap.indent(aligned([table.header, *table.grouped_rows()], numbers), "  ")
