"""Small copies of the fonts that Matplotlib ships, holding the characters of most labels.

Cutting a 6,000-glyph font down for each PDF takes a third of the time to draw and save a figure.
"""

from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

from svmbench.files import atomic, digest

_CHARACTERS = "".join(map(chr, range(32, 127))) + "·×–−…α"


@cache
def small_font(family: str) -> str:
    """Registers the copy, and returns its name. List the whole family after it, for other characters."""
    name = f"{family} Small"
    for weight, ending in [(400, ""), (700, "-Bold")]:
        file = f"{family.replace(' ', '')}{ending}.ttf"
        copy = Path(matplotlib.get_cachedir(), f"svmbench-{digest(matplotlib.__version__, _CHARACTERS)}-{file}")
        if not copy.exists():
            _cut(Path(matplotlib.get_data_path(), "fonts", "ttf", file), copy)
        fontManager.ttflist.append(FontEntry(fname=str(copy), name=name, weight=weight, size="scalable"))
    return name


def _cut(source: Path, copy: Path) -> None:
    options = subset.Options(layout_features=["kern"], glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    cutter = subset.Subsetter(options)
    cutter.populate(text=_CHARACTERS)
    with subset.load_font(str(source), options, dontLoadGlyphNames=False) as font, atomic(copy) as scratch:
        cutter.subset(font)
        font.save(scratch)
