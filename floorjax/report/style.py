"""The look that all figures share."""

import matplotlib.figure
from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
GREY = "#8a93a0"


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (9.0, 3.2), share_x: bool = False
) -> tuple[matplotlib.figure.Figure, list[Axes]]:
    """A figure of `size` inches, and its panels row by row."""
    figure = matplotlib.figure.Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharex=share_x).ravel())
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_prop_cycle(color=COLOURS)
        panel.tick_params(labelsize=8)
    return figure, axes


def literal(text: str) -> str:
    """Users' text for a figure, where a pair of dollar signs would otherwise start mathematics."""
    return text.replace("$", r"\$")
