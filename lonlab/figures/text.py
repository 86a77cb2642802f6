"""Estimate the size of plotly text in pixels, and wrap it."""

import re
from functools import lru_cache
from html import unescape

# Helvetica's character widths, relative to the font size.
_CHARACTER_WIDTHS = (
    dict.fromkeys(" .,:;()-fijlrtI", 0.3) | dict.fromkeys("mwMW", 0.85) | dict.fromkeys("ABCDEGHKNOPQRSUVXY", 0.7)
)
_WORD = re.compile(r"(?:<[^>]*>|[^\s<-])+[\s-]*|[\s-]+")


@lru_cache(4096, typed=True)  # 1 and 1.0 are equal, but differ as text
def measure_width(text: object, font_size: float) -> float:
    """Return the width of the longest line of `text`."""
    lines = unescape(re.sub("<[^>]*>", "", str(text).replace("<br>", "\n"))).split("\n")
    return font_size * max(sum(_CHARACTER_WIDTHS.get(character, 0.56) for character in line) for line in lines)


def measure_height(text: str, font_size: float) -> float:
    """Return the height of all lines of `text`."""
    return 1.3 * font_size * (text.count("<br>") + 1) if text else 0


def wrap_text(text: str, width: float, font_size: float) -> str:
    """Insert line breaks after spaces and hyphens, so that `text` fits in `width`."""
    lines = []
    for paragraph in text.split("<br>"):
        lines.append("")
        for word in _WORD.findall(paragraph):
            if lines[-1] and measure_width(lines[-1] + word.rstrip(), font_size) > width:
                lines.append("")
            lines[-1] += word
    return "<br>".join(line.rstrip() for line in lines)


def convert_to_plain_text(markup: str | None) -> str:
    """Return plotly text as one line of printable characters, without tags."""
    text = unescape(re.sub("</?[a-z][^>]*>", "", (markup or "").replace("<br>", " ")))
    return " ".join("".join(filter(str.isprintable, text)).split())


def format_quantity(count: int, noun: str) -> str:
    """Return "1 run" or "2 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
