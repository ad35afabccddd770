"""Wrote the files here, with release 0.1.0 (commit cbce74a). They are never written again.

Its Python trees pickle as exactly the bytes of `Hierarchy::to_bytes`.
"""

import json
from pathlib import Path

import numpy as np

import corescan

assert corescan.__version__ == "0.1.0"
here, rng = Path(__file__).parent, np.random.default_rng(13)
points = np.concatenate([rng.normal(centre, 0.4, (20, 2)) for centre in (0, 3, 9)]).round(2)
points = rng.permutation(np.concatenate([points, points[:3]]))

hierarchy = corescan.Hierarchy(points, 4)
answers = {
    "points": points.tolist(),
    "weights": hierarchy.weights.tolist(),
    "core_distances": hierarchy.core_distances.tolist(),
    "cuts": [{"eps": eps, "labels": hierarchy.labels(eps).tolist()} for eps in (0.2, 0.35, 4.0)],
}
(here / "hierarchy.bin").write_bytes(hierarchy._tree.__getnewargs__()[0])
for name, alpha in ("hdbscan", 1.0), ("hdbscan_alpha", 1.5):
    model = corescan.HDBSCAN(5, 4, alpha=alpha, cluster_selection_epsilon=2.5).fit(points)
    answers[name] = {"labels": model.labels_.tolist(), "probabilities": model.probabilities_.tolist()}
    (here / f"{name}.bin").write_bytes(model._tree.__getnewargs__()[0])
(here / "answers.json").write_text(json.dumps(answers) + "\n")
