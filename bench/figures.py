"""Measured figures, their targets, and the files that keep them between runs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .engines import DUCKDB, HEAP, TXTABLE

Values = dict[str, float]

# Values are kept in seconds and bytes, and scaled for display.
UNITS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9, "MB": 1e6, "/s": 1.0, "%": 0.01, "": 1.0}
NAMES = {TXTABLE: "txtable", HEAP: "heap", DUCKDB: "DuckDB"}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    return (number(value / UNITS[unit]) + ("" if unit in ("/s", "%") else " ") + unit).strip()


@dataclass
class Target:
    """A bound on txtable's value.

    "better": it beats the value named `against` by this factor or more.
    "within": it is at most this multiple of that value.
    "under":  it is at most this value.
    """
    kind: str
    bound: float
    against: str = ""
    aim: str = ""  # what is hoped for beyond the bound
    required: bool = True  # if not, the bound itself is only an aim


def better(bound: float, against: str = HEAP, aim: str = "") -> Target:
    return Target("better", bound, against, aim)


def within(bound: float, against: str, aim: str = "", required: bool = True) -> Target:
    return Target("within", bound, against, aim, required)


def under(bound: float, aim: str = "") -> Target:
    return Target("under", bound, "", aim)


@dataclass
class Figure:
    label: str
    unit: str
    values: Values  # by engine, and by the name of anything else that txtable is compared with
    targets: list[Target]
    headline: bool  # drawn in the chart

    def advantage(self, against: str) -> float:
        ours, theirs = max(self.values[TXTABLE], 1e-12), max(self.values[against], 1e-12)
        return ours / theirs if self.unit == "/s" else theirs / ours

    def meets(self, target: Target) -> bool | None:
        """None if this run left out what the target refers to."""
        if target.kind == "under":
            return self.values[TXTABLE] <= target.bound
        if target.against not in self.values:
            return None
        advantage = self.advantage(target.against)
        return advantage >= (target.bound if target.kind == "better" else 1 / target.bound)


@dataclass
class Section:
    name: str
    title: str
    setting: str  # size, versions and machine
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, label: str, unit: str, values: Values, *targets: Target,
            headline: bool = False) -> None:
        self.figures.append(Figure(label, unit, values, list(targets), headline))

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{self.name}.json").write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def read(path: Path) -> "Section":
        saved = json.loads(path.read_text())
        for figure in saved["figures"]:
            figure["targets"] = [Target(**target) for target in figure["targets"]]
        saved["figures"] = [Figure(**figure) for figure in saved["figures"]]
        return Section(**saved)
