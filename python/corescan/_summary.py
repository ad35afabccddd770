"""What `DBSCAN.summarize` returns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Summary(NamedTuple):
    """Each cluster in brief, in cluster order. Every row counts once, whatever its weight."""

    #: The number of rows.
    size: NDArray[np.int64]
    #: The number of core rows.
    core_count: NDArray[np.int64]
    #: The mean; for cosine the mean direction, and on the sphere the place above the centre of mass.
    centre: NDArray[np.float64]
    #: Each column's least value; on the sphere, the south and west edges.
    min: NDArray[np.float64]
    #: Each column's greatest value; on the sphere, the north and east edges.
    max: NDArray[np.float64]
    #: The cluster's row nearest the centre: by Euclidean distance, if the metric has no kernel.
    nearest_row: NDArray[np.int64]
