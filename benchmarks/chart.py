"""Draws how many times better than libtorch each row is, as bars on a logarithmic axis."""

import math
from html import escape

WIDTH, LABELS, ROW, MARGIN = 860, 340, 22, 34


def draw(bars: list[tuple[str, float]]) -> str:
    """An SVG image of (title, ratio) pairs."""
    logs = [0.0, *(math.log10(ratio) for _, ratio in bars)]
    low, high = min(logs) - 0.05, max(logs) + 0.3
    bottom = MARGIN + ROW * len(bars)

    def x(ratio: float) -> float:
        return round(LABELS + (WIDTH - LABELS) * (math.log10(ratio) - low) / (high - low), 1)

    def text(left: float, baseline: float, anchor: str, content: str) -> str:
        return f'<text x="{left:g}" y="{baseline}" text-anchor="{anchor}">{escape(content)}</text>'

    def times(ratio: float) -> str:
        return f"{float(f'{ratio:.2g}'):g}\N{MULTIPLICATION SIGN}"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + MARGIN}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(x(1), 20, "start", "Times faster, or smaller, than libtorch"),
    ]
    for tick in (10.0**power for power in range(math.ceil(low), math.floor(high) + 1)):
        parts.append(f'<path d="M{x(tick)} {MARGIN}V{bottom}" stroke="#ccc"/>')
        parts.append(text(x(tick), bottom + 18, "middle", times(tick)))
    for index, (title, ratio) in enumerate(bars):
        top = MARGIN + ROW * index
        colour = "#2f6f9f" if ratio >= 1 else "#c0563b"
        parts.append(
            f'<path d="M{x(1)} {top + 11}H{x(ratio)}" stroke="{colour}" stroke-width="15"/>'
        )
        parts.append(text(LABELS - 8, top + 15, "end", title.replace("`", "")))
        parts.append(text(x(max(ratio, 1)) + 6, top + 15, "start", times(ratio)))
    return "\n".join([*parts, "</svg>", ""])
