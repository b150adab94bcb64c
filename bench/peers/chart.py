"""Turns a second as a bar chart in SVG. It has its own background, so that it reads on a page of any colour."""

from collections.abc import Sequence
from html import escape

from measurements import TURNS, Measurements, Sizes
from tables import format_number

WIDTH, TOP_MARGIN, ROW_HEIGHT, LEFT_MARGIN, MAX_BAR_WIDTH = 760, 68, 28, 230, 450

STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 }
.note { fill: #59636e }
.paper { fill: #ffffff }
.stepwell { fill: #0969da }
.durable { fill: #818b98 }
.floor, .volatile { fill: none; stroke: #818b98 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .note { fill: #9198a1 }
  .paper { fill: #0d1117 }
  .stepwell { fill: #4493f8 }
}
"""


def render_bar_chart(results: Sequence[Measurements], sizes: Sizes) -> str:
    ranked = sorted(results, key=lambda each: -each.speed.turns_per_second)
    height = TOP_MARGIN + ROW_HEIGHT * len(ranked) + 12
    note = f"{TURNS} turns a run, {sizes.concurrency} runs at a time. A hollow bar cannot resume a run."
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" role="img">',
        "<title>Agent turns a second, by engine</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="paper" width="{WIDTH}" height="{height}" rx="6"/>',
        '<text class="title" x="16" y="28">Agent turns a second</text>',
        f'<text class="note" x="16" y="48">{note}</text>',
    ]
    for index, each in enumerate(ranked):
        rate, y = each.speed.turns_per_second, TOP_MARGIN + ROW_HEIGHT * index
        length = max(1, MAX_BAR_WIDTH * rate / ranked[0].speed.turns_per_second)
        title = escape(each.engine.title.replace("`", ""))
        lines += [
            f'<text x="{LEFT_MARGIN - 10}" y="{y + 14}" text-anchor="end">{title}</text>',
            f'<rect class="{each.engine.kind}" x="{LEFT_MARGIN}" y="{y}" width="{length:.1f}" height="18"/>',
            f'<text x="{LEFT_MARGIN + length + 8:.1f}" y="{y + 14}">{format_number(rate)}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
