"""Building a Dask graph, with all-to-all exchanges that Dask's own shuffle carries."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.task_spec import DataNode, List, Task, TaskRef

#: The letters that a task sends, by the receiver's number. A letter is any value for one receiver.
Outbox: TypeAlias = dict[int, Any]
#: What a task receives, by the sender's number, which ascends.
Inbox: TypeAlias = dict[int, Any]
#: A reference to an inbox: to a shuffle's output, or to each sender's letter.
Post: TypeAlias = TaskRef | list[TaskRef]

#: Up to this many senders or receivers, plain tasks beat the set-up and the copies of a shuffle.
_FEW = 32


def keeping_partitions() -> Any:
    """A context in which Dask's optimiser does not join partitions, so that they match the caller's."""
    return dask.config.set({"optimization.tune.active": False})


def _pack(sender: int, outbox: Outbox) -> pd.DataFrame:
    """An outbox as a frame for the shuffle. That has a cost for each row, so a whole letter is one row."""
    letters = [pickle.dumps((sender, letter), pickle.HIGHEST_PROTOCOL) for letter in outbox.values()]
    return pd.DataFrame({"to": np.fromiter(outbox, np.int64), "letter": pd.Series(letters, dtype=object)})


def _opened(post: pd.DataFrame | list[Any], step: Callable[..., Any], *arguments: Any) -> Any:
    """Runs a step on the letters of a shuffle's frame, or of a list with one place for each sender."""
    if isinstance(post, list):
        return step({sender: letter for sender, letter in enumerate(post) if letter is not None}, *arguments)
    return step(dict(sorted(map(pickle.loads, post["letter"]), key=lambda letter: letter[0])), *arguments)


class Graph:
    """Tasks that name each other by the references which these methods return."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.tasks: dict[Any, Any] = {}
        self._counts: dict[str, int] = {}

    def _key(self, name: str) -> tuple[str, int]:
        index = self._counts[name] = self._counts.get(name, -1) + 1
        return f"corescan-{name}-{self.token}", index

    def _add(self, node: Any) -> TaskRef:
        self.tasks[node.key] = node
        return TaskRef(node.key)

    def chunks(self, collection: Any) -> list[TaskRef]:
        """The chunks of an array or the partitions of a data frame."""
        with keeping_partitions():
            chunks = np.ravel(np.array(collection.to_delayed(), object))
        self.tasks.update(chunks[0].dask)
        return [TaskRef(chunk.key) for chunk in chunks]

    def value(self, name: str, value: object) -> TaskRef:
        """A value that many tasks need, stored once."""
        return self._add(DataNode(self._key(name), value))

    def call(self, step: Callable[..., Any], *arguments: Any, name: str | None = None) -> TaskRef:
        """A task. Any list among its arguments must be a list of references."""
        given = (List(*argument) if isinstance(argument, list) else argument for argument in arguments)
        return self._add(Task(self._key(name or step.__name__), step, *given))

    def field(self, record: TaskRef, name: str) -> TaskRef:
        """One attribute of a result, which is then kept, spilled and sent apart from the others."""
        return self.call(getattr, record, name, name=name)

    def receive(self, post: Post, step: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A task whose first argument is an inbox from `exchange`."""
        return self.call(_opened, post, step, *arguments, name=step.__name__)

    def exchange(self, sent: Sequence[TaskRef], receivers: int) -> list[Post]:
        """Each receiver's post, from each sender's outbox."""
        method = dask.config.get("dataframe.shuffle.method", None)
        if method is None and max(len(sent), receivers) <= _FEW:
            return [[self.call(dict.get, box, to, name="letter") for box in sent] for to in range(receivers)]
        # Without a client Dask would shuffle through files, which two computations of one graph would share.
        method = method or ("p2p" if dask.utils.get_default_shuffle_method() == "p2p" else "tasks")
        keys = [self.call(_pack, *numbered, name="post").key for numbered in enumerate(sent)]
        frame = dd.from_graph({}, _pack(0, {}), (None,) * (len(keys) + 1), keys, "corescan-posts")
        frame = frame.set_index("to", divisions=list(range(receivers + 1)), shuffle_method=method).optimize()
        self.tasks.update(frame.__dask_graph__())
        return [TaskRef(key) for key in frame.__dask_keys__()]

    def reduce(self, step: Callable[[list[Any]], Any], results: list[TaskRef]) -> TaskRef:
        """Applies `step` to a few results at a time, and again to its own, until one is left."""
        while True:
            results = [self.call(step, results[at : at + _FEW]) for at in range(0, len(results), _FEW)]
            if len(results) == 1:
                return results[0]

    def arrays(self, **results: tuple[list[TaskRef], Iterable[tuple[int, ...]]]) -> list[da.Array]:
        """Arrays of int64, each from its chunks and their sizes along each axis."""
        names = {name: f"corescan-{name}-{self.token}" for name in results}
        for name, (chunks, sizes) in results.items():
            for chunk, index in zip(chunks, np.ndindex(*map(len, sizes)), strict=True):
                self._add(Task((names[name], *index), np.asarray, chunk, np.int64))
        return [da.Array(self.tasks, names[name], sizes, np.int64) for name, (_, sizes) in results.items()]

    def compute(self, result: TaskRef) -> Any:
        """Runs what one result needs."""
        return Delayed(result.key, self.tasks).compute()
