"""Turns sections into Markdown tables, and puts them into docs/benchmarks.md."""

from pathlib import Path

from .engines import DUCKDB, HEAP, TXTABLE, BenchError
from .figures import NAMES, Figure, Section, Target, number, quantity

BEGIN = "<!-- From here on, written by `make bench-report`. -->"


def describe_ratio(figure: Figure, against: str) -> str:
    advantage = figure.advantage(against)
    other = NAMES.get(against) or f"{against} ({quantity(figure.values[against], figure.unit)})"
    if any(target.kind == "within" and target.against == against for target in figure.targets):
        return f"{number(1 / advantage)} × {other}"
    if advantage >= 1:
        return f"{number(advantage)} × better than {other}"
    return f"{number(1 / advantage)} × worse than {other}"


def describe_target(figure: Figure, target: Target) -> str:
    other = NAMES.get(target.against, target.against)
    if target.kind == "under":
        text = f"at most {quantity(target.bound, figure.unit)}"
    elif target.kind == "within":
        text = f"at most {number(target.bound)} × {other}"
    elif target.bound > 1:
        text = f"{number(target.bound)} × better than {other}"
    elif target.bound < 1:
        text = f"{target.bound:.0%} as good as {other}"
    else:
        text = f"as good as {other}"
    if target.aim:
        text += f" (aim: {target.aim})"
    missed = "**missed**" if target.required else "not reached"
    verdict = {True: "met", False: missed, None: "not measured"}[figure.meets(target)]
    return f"{'' if target.required else 'aim of '}{text}: {verdict}"


def markdown(section: Section) -> str:
    engines = [name for name in (TXTABLE, HEAP, DUCKDB)
               if any(name in figure.values for figure in section.figures)]
    table = [["", *(NAMES[name] for name in engines), "txtable is", "target"]]
    for figure in section.figures:
        values = figure.values
        table.append([
            figure.label,
            *(quantity(values[name], figure.unit) if name in values else "" for name in engines),
            "; ".join(describe_ratio(figure, name) for name in values if name != TXTABLE),
            "; ".join(describe_target(figure, target) for target in figure.targets)])
    table.insert(1, ["---", *("---:" for _ in engines), "---", "---"])
    lines = "\n".join("| " + " | ".join(row) + " |" for row in table)
    parts = [f"### {section.title}", section.setting, lines if section.figures else ""]
    return "\n\n".join(filter(None, parts + section.notes)) + "\n"


def summary(sections: list[Section]) -> str:
    verdicts = [(figure.label, figure.meets(target)) for section in sections
                for figure in section.figures for target in figure.targets if target.required]
    missed = [label for label, met in verdicts if met is False]
    met = sum(1 for _, met in verdicts if met)
    text = f"{met} of {met + len(missed)} targets are met."
    return text + (f" Missed: {'; '.join(dict.fromkeys(missed))}." if missed else "")


def update_page(page: Path, sections: list[Section], chart: Path) -> None:
    method, mark, _ = page.read_text().partition(BEGIN)
    if not mark:
        raise BenchError(f"{page} lacks the line {BEGIN}")
    picture = f"![txtable's speed as a multiple of heap's]({chart.name})"
    page.write_text(f"{method}{BEGIN}\n\n{picture}\n\n{summary(sections)}\n\n"
                    + "\n".join(map(markdown, sections)))
