"""Turns sections into Markdown tables, and puts them into docs/benchmarks.md."""

from collections.abc import Iterator
from pathlib import Path

from .engines import DUCKDB, HEAP, TXTABLE, BenchError
from .figures import NAMES, Figure, Section, Target, number, quantity

BEGIN = "<!-- From here on, written by `make bench-report`. -->"
LEFT, RIGHT = "---", "---:"
PART = "- "  # starts the label of a figure that is a part of the last one without it

Row = dict[str, str]  # by heading; a cell has at most one number


def table(rows: list[Row], columns: dict[str, str]) -> str:
    """The columns are headings with their alignments.  One that no row fills is left out."""
    used = [heading for heading in columns if any(row.get(heading) for row in rows)]
    lines = [used, [columns[heading] for heading in used],
             *([row.get(heading, "") for heading in used] for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines) if rows else ""


def describe_ratio(figure: Figure, against: str) -> str:
    advantage = figure.advantage(against)
    return f"{number(advantage)} × better" if advantage >= 1 else f"{number(1 / advantage)} × worse"


def figure_rows(figure: Figure) -> Iterator[Row]:
    """One row holds the engines and one other comparison; each further one gets a row."""
    row = {"measure": figure.label}
    for name, value in figure.values.items():
        if name in NAMES:
            row[NAMES[name]] = quantity(value, figure.unit)
            if name != TXTABLE:
                row[f"beside {NAMES[name]}"] = describe_ratio(figure, name)
    others = [{"compared with": name, "which is": quantity(value, figure.unit),
               "beside that": describe_ratio(figure, name)}
              for name, value in figure.values.items() if name not in NAMES] or [{}]
    yield row | others[0]
    yield from others[1:]


def figure_table(figures: list[Figure]) -> str:
    numbers = [*(NAMES[name] for name in (TXTABLE, HEAP, DUCKDB)),
               *(f"beside {NAMES[name]}" for name in (HEAP, DUCKDB))]
    return table([row for figure in figures for row in figure_rows(figure)],
                 {"measure": LEFT, **dict.fromkeys(numbers, RIGHT), "compared with": LEFT,
                  "which is": RIGHT, "beside that": RIGHT})


def target_row(label: str, figure: Figure, target: Target) -> Row:
    other = NAMES.get(target.against, target.against)
    verdict = figure.meets(target)
    aim = "1" if target.aim == "as good" else target.aim.rstrip("×")
    if target.kind == "under":
        scale, measured = "", quantity(figure.values[TXTABLE], figure.unit)
        bound = f"at most {quantity(target.bound, figure.unit)}"
        aim = aim and f"{aim} {figure.unit}".strip()
    else:
        within = target.kind == "within"
        scale = f"a multiple of {other}" if within else f"times as good as {other}"
        measured = "" if verdict is None else number(
            figure.advantage(target.against) ** (-1 if within else 1))
        bound = f"{'at most' if within else 'at least'} {number(target.bound)}"
    missed = "**missed**" if target.required else "not reached"
    return {"target for": label, "scale": scale, "measured": measured,
            "must be": bound if target.required else "", "aim": aim if target.required else bound,
            "verdict": {True: "met", False: missed, None: "not measured"}[verdict]}


def with_full_labels(figures: list[Figure]) -> list[tuple[str, Figure]]:
    labelled = []
    whole = ""
    for figure in figures:
        if figure.label.startswith(PART):
            label = f"{whole}: {figure.label.removeprefix(PART)}"
        else:
            label = whole = figure.label
        labelled.append((label, figure))
    return labelled


def target_table(figures: list[Figure]) -> str:
    rows = [target_row(label, figure, target)
            for label, figure in with_full_labels(figures) for target in figure.targets]
    return table(rows, {"target for": LEFT, "scale": LEFT, "measured": RIGHT, "must be": RIGHT,
                        "aim": RIGHT, "verdict": LEFT})


def markdown(section: Section) -> str:
    parts = [f"### {section.title}", section.setting, figure_table(section.figures), *section.notes,
             target_table(section.figures)]
    return "\n\n".join(filter(None, parts)) + "\n"


def summary(sections: list[Section]) -> str:
    verdicts = [(label, figure.meets(target)) for section in sections
                for label, figure in with_full_labels(section.figures)
                for target in figure.targets if target.required]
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
