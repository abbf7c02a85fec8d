"""One look for all figures, and their rendering as SVG and PDF."""

import io
import math
import warnings
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from kdrra_opt.reports.document import Figure
from kdrra_opt.reports.escaping import one_line

# Okabe and Ito's colours, which colour-blind readers can tell apart, without their pale yellow.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")
_MARKERS = "os^DvPX*<>"
_LINES = ("-", "--", "-.", ":")
_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={list(COLORS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.size": 8.5,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "kdrra",  # the same figure gives the same file
    "text.parse_math": False,  # a $ in a user's name is not mathematics
    "text.usetex": False,
}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


def style(index: int) -> dict[str, Any]:
    """The colour, marker and line of series ``index``, distinct in greyscale too."""
    return {
        "color": COLORS[index % len(COLORS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINES[(index + index // len(COLORS)) % len(_LINES)],
    }


def panels(canvas: Canvas, titles: Sequence[str], columns: int = 4, **shared: Any) -> list[Axes]:
    """One titled panel for each title, in rows of at most ``columns``."""
    columns = min(columns, len(titles))
    grid = list(canvas.subplots(math.ceil(len(titles) / columns), columns, squeeze=False, **shared).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(title)
    for axes in grid[len(titles) :]:
        axes.remove()
    return grid[: len(titles)]


def tick_at(axes: Axes, values: Sequence[float]) -> None:
    """Mark the horizontal axis at the sorted ``values`` that were tried, or at about six of them."""
    axes.set_xticks(values[:: 1 + (len(values) - 1) // 6])
    axes.set_xticks([], minor=True)


def legend(canvas: Canvas, columns: int = 4) -> None:
    """One legend under all panels, with each label once, in as many of ``columns`` as fit."""
    # Matplotlib's own gathering would drop a user's name that starts with an underscore.
    entries: dict[str, Any] = {
        label: artist
        for axes in canvas.axes
        for artist in chain[Any](axes.lines, axes.collections, axes.patches, axes.containers)
        if (label := str(artist.get_label() or "")) and not label.startswith(("_child", "_no", "_container"))
    }
    if entries:
        widths = sorted((0.55 + 0.066 * len(label) for label in entries), reverse=True)  # roughly, in inches
        fitting = sum(total <= canvas.get_figwidth() for total in accumulate(widths[:columns]))
        columns = math.ceil(len(entries) / math.ceil(len(entries) / max(fitting, 1)))  # rows of equal length
        canvas.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def render(figure: Figure, formats: Sequence[str]) -> dict[str, bytes]:
    """The figure's file in each of ``formats``: ``svg``, ``pdf`` or both."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        # An SVG keeps its text, so the browser supplies the letters that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Canvas(figure.size, layout="constrained")
        figure.draw(canvas)
        _label_log_axes(canvas)
        for text in canvas.findobj(Text):  # control characters are not allowed in an SVG
            text.set_text("\n".join(map(one_line, text.get_text().split("\n"))))
        files = {}
        for suffix in formats:
            canvas.savefig(buffer := io.BytesIO(), format=suffix, metadata=_UNDATED[suffix])
            canvas.set_layout_engine("none")  # laying out is half the time, and once is enough
            files[suffix] = buffer.getvalue()
    return files


def _label_log_axes(canvas: Canvas) -> None:
    """Plain numbers in place of the default labels, which need the mathematics that is switched off."""
    for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)):
        if axis.get_scale() in ("log", "symlog"):
            axis.set_minor_formatter(NullFormatter())
            if isinstance(axis.get_major_formatter(), mpl.ticker.LogFormatter):
                axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
            low, high = sorted(axis.get_view_interval())
            if isinstance(axis.get_major_locator(), LogLocator) and high < 100 * low:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
