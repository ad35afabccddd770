"""The k-dist plot."""

from typing import TYPE_CHECKING, Unpack

import numpy as np

from . import _parameters
from ._arrays import Matrix
from ._functions import find_eps, k_distances
from ._options import Options
from ._parameters import Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More points than a plot has pixels. The curve is monotonic, so thinning it hides nothing.
_MOST_POINTS = 4000


def plot_k_distances(
    X: Matrix,
    k: int = 4,
    *,
    eps: float | Rule | None = "auto",
    ax: "Axes | None" = None,
    **options: Unpack[Options],
) -> "Axes":
    """Plot the k-dist values from largest to smallest, with a line at eps.

    The points below the line are core at min_samples = k + 1. Needs matplotlib: `corescan[plot]`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    k : int, default=4
        Which neighbour.
    eps : float, "auto", "empirical", "chebyshev" or None, default="auto"
        Where to draw the line, or the rule that finds it. None draws no line.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    **options
        As for `k_distances`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    if eps is not None:
        _parameters.eps_or_rule(eps)
    values = np.sort(k_distances(X, k, **options))[::-1]
    line = find_eps(X, k, eps, **options) if isinstance(eps, str) else eps
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots()[1]
    ranks = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(np.intp)
    ax.plot(ranks, values[ranks], label=f"{k}-dist")
    if line is not None:
        ax.axhline(line, color="C3", linestyle="--", label=f"eps = {line:.4g}")
    unit = {"great_circle": " (m)", "haversine": " (rad)"}.get(str(options.get("metric")), "")
    ax.set(xlabel=f"points, by falling {k}-dist", ylabel=f"{k}-dist{unit}")
    ax.legend(loc="upper right")
    return ax
