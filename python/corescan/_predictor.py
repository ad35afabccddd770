"""What `predict` keeps between calls."""

from . import _native
from ._arrays import Labels
from ._groups import Codebook, Keys
from ._records import CorePoints


class Predictor:
    """The core points of a fit, and their index once a call has needed it."""

    def __init__(self, cores: CorePoints, eps: float, reported: Labels | None, keys: Keys | None) -> None:
        self.cores, self.eps = cores, eps
        #: Each cluster's final label, if any was dropped.
        self.reported = reported
        self.groups = None if keys is None else Codebook(keys)
        self._model: _native.Model | None = None

    def model(self, threads: int) -> "_native.Model":
        """The index of dense core points under a metric with a kernel."""
        if self._model is None:
            points, metric, _, labels = self.cores
            codes = None if self.groups is None else self.groups.codes
            self._model = _native.Model(
                metric.kernel_input(points),
                str(metric.kernel),
                labels,
                self.eps,
                self.reported,
                codes,
                threads,
            )
        return self._model
