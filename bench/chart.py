"""Draws ratios as bars, in SVG."""

import math
import statistics
from dataclasses import dataclass
from html import escape

LABELS_WIDTH, BARS_WIDTH, VALUES_WIDTH = 290, 420, 50
TOP, ROW_HEIGHT, BAR_HEIGHT, BOTTOM = 56, 22, 14, 28


@dataclass
class Bar:
    label: str
    ratios: list[float]
    target: float


def draw(title: str, bars: list[Bar]) -> str:
    most = math.ceil(max(max(*bar.ratios, bar.target) for bar in bars))
    width, bottom = LABELS_WIDTH + BARS_WIDTH + VALUES_WIDTH, TOP + ROW_HEIGHT * len(bars)

    def x_of(ratio: float) -> float:
        return round(LABELS_WIDTH + BARS_WIDTH * ratio / most, 1)

    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def line(path: str, colour: str) -> str:
        return f'<path d="{path}" stroke="{colour}" stroke-width="1.5"/>'

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, "start", title),
        text(10, 38, "start", "Bars are medians, black lines their range, and red marks targets."),
    ]
    for whole in range(most + 1):
        shapes.append(line(f"M{x_of(whole)} {TOP - 4}V{bottom}", "#555" if whole == 1 else "#ddd"))
        shapes.append(text(x_of(whole), bottom + 16, "middle", f"{whole}x"))
    for index, bar in enumerate(bars):
        y, median = TOP + ROW_HEIGHT * index, statistics.median(bar.ratios)
        size = f'width="{x_of(median) - LABELS_WIDTH:.1f}" height="{BAR_HEIGHT}"'
        shapes += [
            text(LABELS_WIDTH - 8, y + 11, "end", bar.label),
            f'<rect x="{LABELS_WIDTH}" y="{y}" {size} fill="#7fb2e5"/>',
            line(f"M{x_of(min(bar.ratios))} {y + BAR_HEIGHT / 2}H{x_of(max(bar.ratios))}", "black"),
            line(f"M{x_of(bar.target)} {y - 2}v{BAR_HEIGHT + 4}", "#c0392b"),
            text(width - 8, y + 11, "end", f"{median:.2f}"),
        ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + BOTTOM}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="12">', *shapes, "</svg>\n"])
