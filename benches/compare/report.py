"""Results as Markdown tables and a chart."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 10 else f"{value:.2g}"


@dataclass(frozen=True)
class Outcome:
    # For a contender that ran out of time, the cap.
    seconds: float | None = None
    megabytes: float | None = None
    labels: str = "-"
    fault: str = ""

    @property
    def time(self) -> str:
        if self.seconds is None:
            return self.fault
        return (">" if self.fault else "") + figure(self.seconds * 1000)

    @property
    def memory(self) -> str:
        return "-" if self.megabytes is None else f"{self.megabytes:,.0f}"


@dataclass(frozen=True)
class Row:
    name: str
    shape: tuple[int, ...]
    # Ours comes first.
    outcomes: dict[str, Outcome]
    peers: list[str]

    @property
    def ours(self) -> Outcome:
        return next(iter(self.outcomes.values()))

    @property
    def rival(self) -> Outcome | None:
        timed = [self.outcomes[peer] for peer in self.peers if self.outcomes[peer].seconds]
        return min(timed, key=lambda outcome: outcome.seconds or 0, default=None)

    @property
    def ratio(self) -> float | None:
        return (
            self.rival.seconds / self.ours.seconds
            if self.rival and self.rival.seconds and self.ours.seconds
            else None
        )

    @property
    def lead(self) -> str:
        return f"{'>' if self.rival.fault else ''}{figure(self.ratio)}x" if self.rival and self.ratio else "-"

    def __str__(self) -> str:
        times = ", ".join(f"{name} {outcome.time}" for name, outcome in self.outcomes.items())
        return f"{self.name}: {self.lead} (ms: {times})"


def table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *lines])


def by_contender(title: str, rows: list[Row], cell: Callable[[Outcome], str]) -> str:
    return table([title, *rows[0].outcomes], ([row.name, *map(cell, row.outcomes.values())] for row in rows))


def times(rows: list[Row]) -> str:
    lines = [
        [
            row.name,
            f"{row.shape[0]:,} x {row.shape[1]}",
            f"**{row.lead}**",
            *(each.time for each in row.outcomes.values()),
        ]
        for row in rows
    ]
    ratios = [row.ratio for row in rows if row.ratio]
    mean = f"\nGeometric mean of the leads: **{figure(geometric_mean(ratios))}x**.\n" if ratios else ""
    return table(["milliseconds", "points", "lead", *rows[0].outcomes], lines) + mean


def grid(title: str, rows: list[Row], cell: Callable[[Row], str]) -> str:
    """Rows named "line: column" as one table."""
    cells = {tuple(row.name.split(": ")): cell(row) for row in rows}
    lines, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return table(
        [title, *columns], ([line, *(cells.get((line, each), "-") for each in columns)] for line in lines)
    )


def tables(suite: str, rows: list[Row]) -> str:
    if not rows:
        return "No case matched.\n"
    if suite == "main":
        memory = by_contender("extra memory, MB", rows, lambda outcome: outcome.memory)
        return "\n".join([times(rows), memory, by_contender("labels", rows, lambda outcome: outcome.labels)])
    if suite in ("variants", "dimensions"):
        return grid("our ms (lead)", rows, lambda row: f"{row.ours.time} ({row.lead})")
    if suite == "hard":
        return grid("milliseconds", rows, lambda row: row.ours.time)
    if suite == "scaling":
        return table(
            ["points", "ms", "extra MB"], ([row.name, row.ours.time, row.ours.memory] for row in rows)
        )
    return times(rows)


def replace_section(page: Path, suite: str, text: str) -> None:
    section = re.compile(rf"(<!-- {suite} -->\n).*?(<!-- /{suite} -->)", re.DOTALL)
    page.write_text(section.sub(lambda found: found[1] + text + found[2], page.read_text()))


def chart(rows: list[Row], path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    rows = [row for row in reversed(rows) if row.ratio]
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "corescan", "text.parse_math": False}):
        picture = Figure(figsize=(7, 1 + 0.28 * len(rows)), layout="constrained")
        axes = picture.subplots()
        bars = axes.barh([row.name for row in rows], [row.ratio or 0 for row in rows], color="#2a6fb0")
        axes.bar_label(bars, [row.lead for row in rows], padding=3)
        axes.set_xlabel("times faster than the fastest peer on that workload")
        axes.spines[["top", "right"]].set_visible(False)
        path.parent.mkdir(exist_ok=True)
        picture.savefig(path, metadata={"Date": None})
