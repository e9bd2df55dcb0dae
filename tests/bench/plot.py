"""An SVG bar chart of each proxy's CPU a message, relative to HAProxy's."""

import math
from xml.sax.saxutils import escape

from figures import HAPROXY, NGINX, OURS

TITLE = "Proxy CPU for each message, relative to HAProxy"
COLOURS = {OURS: "#0b69c7", HAPROXY: "#6e7781", NGINX: "#c2c9d1"}
INK, FAINT, TARGET = "#1f2328", "#59636e", "#cf222e"
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 830, 200, 130, 92, 36
BAR, GAP = 14, 14
GROUP = BAR * len(COLOURS) + GAP


def _text(x, y, text, size=13, colour=INK, anchor="start", weight="normal"):
    return (f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour}" '
            f'text-anchor="{anchor}" font-weight="{weight}">{escape(text)}</text>')


def _box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _legend():
    for index, (name, colour) in enumerate(COLOURS.items()):
        yield _box(LEFT + 120 * index, 62, 12, 12, colour)
        yield _text(LEFT + 120 * index + 18, 73, name)
    yield _box(LEFT + 120 * len(COLOURS), 60, 2, 16, TARGET)
    yield _text(LEFT + 120 * len(COLOURS) + 10, 73, "target")


def _group(figure, top, scale):
    yield _text(LEFT - 12, top + (GROUP - GAP) / 2 + 4, figure.label, anchor="end")
    bound = figure.target[1]
    for index, (name, colour) in enumerate(COLOURS.items()):
        if name not in figure.samples:
            continue
        y, ratio = top + BAR * index, figure.ratio(name)
        yield _box(LEFT, y, ratio * scale, BAR - 2, colour)
        if name != OURS:
            yield _text(LEFT + ratio * scale + 6, y + 10, figure.text(name), 11, FAINT)
            continue
        yield _box(LEFT + bound * scale - 1, y - 3, 2, BAR + 2, TARGET)
        yield _text(LEFT + max(ratio, bound) * scale + 6, y + 10,
                    f"{ratio:.2f}×, {figure.text()}", 12, colour, weight="bold")


def draw(figures):
    figures = [figure for figure in figures if figure.against == HAPROXY]
    longest = max((length for figure in figures for length in
                   (figure.target[1], *map(figure.ratio, figure.samples))), default=1)
    step = 0.25 * math.ceil(longest / 2)
    scale = (WIDTH - LEFT - RIGHT) / longest
    floor = TOP + GROUP * len(figures)

    # Its own background keeps it readable in a dark theme.
    parts = [_box(0, 0, WIDTH, floor + BOTTOM, "#fff"), _text(20, 28, TITLE, 16, weight="bold"),
             _text(20, 47, "Shorter is better. HAProxy and nginx only forward bytes.", 13, FAINT),
             *_legend()]
    for tick in range(int(longest / step) + 1):
        x = LEFT + tick * step * scale
        parts += [_box(x, TOP - 6, 1, floor - TOP + 2, "#e8ebef"),
                  _text(x, floor + 12, f"{tick * step:g}×", 12, FAINT, "middle")]
    for index, figure in enumerate(figures):
        parts += _group(figure, TOP + GROUP * index, scale)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{floor + BOTTOM}" '
        f'viewBox="0 0 {WIDTH} {floor + BOTTOM}" font-family="Helvetica, Arial, sans-serif">',
        f"<title>{TITLE}</title>", *parts, "</svg>\n"])
