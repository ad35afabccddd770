"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

#: Takes a phase's name and the fraction of it that is done.
Progress: TypeAlias = Callable[[str, float], None] | None


def progress_bar(verbose: bool) -> AbstractContextManager[Progress]:
    """A callback that draws a bar on standard error, or None."""
    return _bar() if verbose else nullcontext()


@contextmanager
def _bar() -> Iterator[Progress]:
    from tqdm import tqdm

    with tqdm(total=1.0, desc="corescan", bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def show(phase: str, fraction: float) -> None:
            bar.n = fraction
            bar.set_description_str(f"corescan: {phase}")

        yield show
        show("done", 1.0)
