"""The look that all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from freshcast.terminal import printable

GREY, BLUE, ORANGE, GREEN = "#8a8f98", "#0072b2", "#d55e00", "#009e73"
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@contextmanager
def figure(target: Path | BytesIO, title: str, width: float, height: float) -> Iterator[Figure]:
    """A figure to draw on, saved afterwards: as SVG, or as a path's suffix says."""
    style = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "legend.frameon": False,
        "legend.fontsize": 9,
        "date.converter": "concise",
        "svg.hashsalt": "the same file every time",
    }
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(style)  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        drawing = Figure(figsize=(width, height), layout="constrained")
        drawing.suptitle(printable(title, 150), fontweight="bold", parse_math=False)
        yield drawing
        if isinstance(target, Path):
            drawing.savefig(target, dpi=110)
        else:
            drawing.savefig(target, format="svg", metadata=_NO_METADATA)
