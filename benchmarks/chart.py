"""The chart in docs/performance.md."""

import statistics
from pathlib import Path

LEFT, LONGEST, ROW = 120, 340, 34
STYLE = """<style>
text { font: 14px sans-serif; fill: #1f2328 }
rect { fill: #8c959f } .ours { fill: #0969da } .paper { fill: #ffffff }
</style>"""


def write_chart(file: Path, measured: dict) -> None:
    medians = {
        name: [
            statistics.median(getattr(each, of) for each in taken)
            for of in ("records_a_second", "memory_mib")
        ]
        for name, taken in measured.items()
    }
    fastest, height = max(speed for speed, _ in medians.values()), ROW * (len(medians) + 1) + 16
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {height}" width="640" role="img">',
        STYLE,
        f'<rect class="paper" width="640" height="{height}"/>',
        '<text x="12" y="26" font-weight="bold">Records a second, exactly once, on one thread</text>',
    ]
    for row, (name, (speed, memory)) in enumerate(sorted(medians.items(), key=lambda each: -each[1][0]), 1):
        top, width = ROW * row + 10, round(speed / fastest * LONGEST)
        style = "ours" if name == "Tailrace" else "theirs"
        parts += [
            f'<text x="12" y="{top + 17}">{name}</text>',
            f'<rect class="{style}" x="{LEFT}" y="{top}" width="{width}" height="24"/>',
            f'<text x="{LEFT + width + 8}" y="{top + 17}">{round(speed, -3):,.0f} in {memory:.0f} MiB</text>',
        ]
    file.write_text("\n".join([*parts, "</svg>\n"]))
