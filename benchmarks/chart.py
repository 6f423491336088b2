"""Draws each target's ratio as a bar on a log scale, in SVG."""

import math
import re
from html import escape

from results import Target, Work, times

COLOURS = {"goal met": "#1a7f5a", "reached": "#5b9bd5", "missed": "#d9662b"}
INK, FAINT, RULE = "#1f2328", "#59636e", "#dfe3e8"
WIDTH, TOP, ROW, GAP = 920, 104, 20, 10
LABELS_END, VALUES_END, LEFT, RIGHT = 356, 408, 428, 896


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}" {more}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def must_mark(x: float, y: float) -> str:
    return box(x - 1, y - 8, 2, 16, INK)


def goal_mark(x: float, y: float) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="white" stroke="{INK}" stroke-width="1.5"/>'


def heading() -> list[str]:
    shapes = [
        text(20, 30, "idem against the best alternative", more='font-size="17" font-weight="600"'),
        text(20, 50, "Its cost divided by idem's, on a log scale. Right of 1×, idem is ahead.", colour=FAINT),
    ]
    for place, (verdict, colour) in enumerate(COLOURS.items()):
        shapes += [box(20 + 90 * place, 65, 12, 12, colour), text(38 + 90 * place, 75, verdict)]
    return [*shapes, must_mark(300, 71), text(310, 75, "must reach"), goal_mark(404, 71), text(414, 75, "goal")]


def draw(works: list[Work]) -> str:
    rows: list[tuple[Work, float, Target]] = [(w, w.ratio, w.target) for w in works if w.ratio and w.target]
    powers = [math.log2(value) for _, ratio, target in rows for value in (1, ratio, target.must_reach, target.goal)]
    lowest, highest = math.floor(min(powers)), math.ceil(max(powers))

    def x_of(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - lowest) / (highest - lowest)

    bars, y, last_group = [], float(TOP - GAP), ""
    for work, ratio, target in rows:
        group = re.split(r"\W", work.name)[0]
        y += ROW + (GAP if group != last_group else 0)
        last_group = group
        start, end = sorted((x_of(1), x_of(ratio)))
        bars += [
            text(LABELS_END, y + 4, work.title, "end"),
            text(VALUES_END, y + 4, times(ratio), "end", more='font-weight="600"'),
            box(start, y - 6, end - start, 12, COLOURS[work.verdict]),
            must_mark(x_of(target.must_reach), y),
            goal_mark(x_of(target.goal), y),
        ]
    bottom = y + 14
    grid = []
    for power in range(lowest, highest + 1):
        x, label = x_of(2.0**power), f"{2**power}×" if power >= 0 else f"1/{2**-power}"
        grid += [box(x - 0.5, TOP + 6, 1, bottom - TOP - 6, RULE if power else FAINT)]
        grid += [text(x, label_y, label, "middle", FAINT) for label_y in (TOP, bottom + 16)]
    height = round(bottom + 30)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12">',
        box(0, 0, WIDTH, height, "white"), *heading(), *grid, *bars, "</svg>\n",
    ])
