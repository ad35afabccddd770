"""The graph of one run."""

import operator
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.task_spec import TaskRef

from .. import _native
from . import _merge, _parts
from ._graph import Graph, Post
from ._parts import Job, Settled


class Results(NamedTuple):
    """The estimator's lazy attributes, which share one graph."""

    labels_: da.Array
    n_clusters_: da.Array
    n_links_: da.Array
    part_sizes_: da.Array


def run(X: Any, weights: da.Array | None, plan: "_native._Plan", settings: Job) -> Results:
    """Builds the graph. Nothing is computed."""
    graph, sizes = Graph(tokenize(X, weights, plan, tuple(settings))), np.diff(settings.starts).tolist()
    job, routes = graph.value("job", settings), graph.value("routes", plan)
    regions = [range(first, end) for first, end, cut in plan[2] if cut is None]
    chunks, parts = len(sizes), regions[-1].stop

    weight_chunks = [None] * chunks if weights is None else graph.chunks(weights)
    sent = [
        graph.call(_parts.route, chunk, weight_chunks[index], index, routes, job)
        for index, chunk in enumerate(graph.chunks(X))
    ]
    posts = graph.exchange(sent, parts)
    settled = [part for region in regions for part in _settle(graph, posts[region.start : region.stop], job)]
    cores, firsts, members, candidates, claims, part_sizes = (
        [graph.field(part, name) for part in settled] for name in Settled._fields
    )

    sent = [graph.call(_merge.claim, found, job) for found in claims]
    links = [graph.receive(post, _merge.match) for post in graph.exchange(sent, chunks)]
    for region in regions:
        links += (graph.call(_merge.link, cores[a], cores[b], job) for a in region for b in region if a < b)
    merged = graph.reduce(_merge.merge, links)
    names = [graph.call(_merge.rename, found, merged) for found in firsts]
    numbers, n_clusters = _number(graph, names, chunks, job)

    sent = []
    for region in regions:
        for part in region:
            borders = None
            for other in region:
                known = cores[other], names[other], numbers[other]
                borders = graph.call(_merge.border, borders, candidates[part], *known, job)
            sent.append(graph.call(_merge.label, members[part], names[part], numbers[part], borders, job))
    posts = graph.exchange(sent, chunks)
    labels = [graph.receive(post, _merge.assemble, size) for post, size in zip(posts, sizes, strict=True)]
    return Results(
        *graph.arrays(
            labels=(labels, (tuple(sizes),)),
            n_clusters=([n_clusters], ()),
            n_links=([graph.call(len, merged)], ()),
            part_sizes=([graph.call(tuple, part_sizes)], ((parts,),)),
        )
    )


def _settle(graph: Graph, posts: list[Post], job: TaskRef) -> list[TaskRef]:
    """Finds the core rows of a region's parts."""
    if len(posts) == 1:
        return [graph.receive(posts[0], _parts.cluster, job)]
    parts, settled = [graph.receive(post, _parts.gather, job) for post in posts], []
    for part in parts:
        counting = graph.call(_parts.start_count, part, job)
        for other in parts:
            counting = graph.call(_parts.count, counting, other, job)
        settled.append(graph.call(_parts.end_count, part, counting, job))
    return settled


def _number(graph: Graph, names: list[TaskRef], chunks: int, job: TaskRef) -> tuple[list[TaskRef], TaskRef]:
    """Each part's cluster numbers, and the number of all clusters."""
    sent = [graph.call(_merge.ask, found, job) for found in names]
    ranked = [graph.receive(post, _merge.rank) for post in graph.exchange(sent, chunks)]
    totals = graph.call(np.cumsum, [graph.call(operator.getitem, found, 0) for found in ranked])
    sent = [graph.call(_merge.answer, found, totals, chunk) for chunk, found in enumerate(ranked)]
    numbers = [graph.receive(post, _merge.number) for post in graph.exchange(sent, len(names))]
    return numbers, graph.call(operator.getitem, totals, -1)
