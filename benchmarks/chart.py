"""The chart in docs/performance.md."""

from pathlib import Path

from benchmarks.report import median

CHART = Path(__file__).parent.parent / "docs" / "throughput.svg"
TOP, LEFT, LONGEST, BAR, ROW = 42, 130, 260, 20, 54
STYLE = """<style>
text { font: 13px sans-serif; fill: #1f2328 }
rect { fill: #8c959f } .ours { fill: #0969da } .paper { fill: #ffffff }
</style>"""


def draw(measured: dict) -> str:
    """Takes Tailrace's and Kafka Streams' measurements, by workload."""
    fastest, height = (
        max(median(taken) for both in measured.values() for taken in both),
        TOP + ROW * len(measured),
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {height}" width="640" role="img">',
        STYLE,
        f'<rect class="paper" width="640" height="{height}"/>',
        '<text x="12" y="26" font-weight="bold">Records a second, exactly once, with one worker</text>',
    ]
    for row, (workload, (ours, theirs)) in enumerate(measured.items()):
        top = TOP + ROW * row
        parts.append(f'<text x="12" y="{top + BAR + 5}">{workload}</text>')
        parts += _bar("Tailrace", "ours", ours, top, fastest)
        parts += _bar("Kafka Streams", "theirs", theirs, top + BAR + 2, fastest)
    return "\n".join([*parts, "</svg>\n"])


def _bar(name, style, taken, top, fastest):
    width = round(median(taken) / fastest * LONGEST)
    label = f"{name}: {round(median(taken), -3):,.0f} in {median(taken, 'memory_mib'):.0f} MiB"
    return [
        f'<rect class="{style}" x="{LEFT}" y="{top}" width="{width}" height="{BAR}"/>',
        f'<text x="{LEFT + width + 8}" y="{top + 15}">{label}</text>',
    ]
