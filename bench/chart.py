"""Draws speeds as multiples of heap's, on a logarithmic axis, so that losses show too."""

import math
from html import escape

from .engines import DUCKDB, HEAP, TXTABLE
from .figures import NAMES, Figure, Section, number

COLOURS = {TXTABLE: "#1f6fb2", DUCKDB: "#d9a400"}
WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 900, 400, 60, 56, 32, 12


def speedups(figure: Figure) -> dict[str, float]:
    ratios = {name: figure.values[HEAP] / figure.values[name]
              for name in COLOURS if name in figure.values}
    return {name: 1 / ratio if figure.unit == "/s" else ratio for name, ratio in ratios.items()}


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = "#222") -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(content)}</text>")


def draw(sections: list[Section]) -> str:
    rows = [(figure.label, speedups(figure)) for section in sections for figure in section.figures
            if figure.headline and HEAP in figure.values]
    exponents = [math.log10(ratio) for _, ratios in rows for ratio in ratios.values()]
    low, high = math.floor(min([0, *exponents])), math.ceil(max([1, *exponents]))
    height = TOP + ROW * len(rows) + 12

    def position(ratio: float) -> float:
        return LEFT + (math.log10(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             text(LEFT - 12, 20, "Speed as a multiple of heap's; further right is faster", "end")]
    for index, (name, colour) in enumerate(COLOURS.items()):
        parts.append(text(LEFT + 90 * index, 20, f"■ {NAMES[name]}", colour=colour))
    for exponent in range(low, high + 1):
        x = position(10 ** exponent)
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{height - 8}" '
                     f'stroke="{"#ddd" if exponent else "#222"}"/>')
        parts.append(text(x, TOP - 12, f"{10 ** exponent:g}×" if exponent else "heap", "middle"))
    for index, (label, ratios) in enumerate(rows):
        y = TOP + ROW * index
        parts.append(text(LEFT - 12, y + BAR - 2, label.replace("`", ""), "end"))
        for name, ratio in ratios.items():
            start, end = sorted((position(1), position(ratio)))
            parts.append(f'<rect x="{start:.0f}" y="{y}" width="{max(end - start, 1):.0f}" '
                         f'height="{BAR}" fill="{COLOURS[name]}"/>')
            parts.append(text(end + 4, y + BAR - 2, f"{number(ratio)}×"))
            y += BAR + 1
    return "\n".join([*parts, "</svg>\n"])
