"""The parts of a report: one HTML file with no script and nothing to fetch, to be mailed or printed."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files

from somwatch.reports.wording import ReportTable

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
STYLE_SOURCE = f"'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'"  # for a stricter policy


class Markup(str):
    """HTML that these functions made. Any other string is text, and is escaped."""

    __slots__ = ()


def document(title: str, parts: Iterable[str]) -> str:
    body = "\n".join(parts)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', title)}\n<style>{_STYLE}</style>\n<main>\n{body}\n</main>\n</html>\n"
    )


def tag(name: str, content: str | Iterable[str], style: str = "") -> Markup:
    """The one way in which text enters the page."""
    opening = f'{name} class="{style}"' if style else name
    parts = (content,) if isinstance(content, str) else content
    inside = "".join(part if isinstance(part, Markup) else escape(part) for part in parts)
    return Markup(f"<{opening}>{inside}</{name}>")


def bullets(items: Iterable[str]) -> Markup:
    return tag("ul", (tag("li", item) for item in items))


def table(content: ReportTable, heading: str = "h2", style: str = "") -> Iterator[Markup]:
    if content.rows:
        yield tag(heading, content.title)
        yield grid(content.header, content.rows, style)
        yield tag("p", content.note, "note")


def grid(header: Sequence[str], rows: Iterable[Sequence[str]], style: str = "") -> Markup:
    head = tag("thead", tag("tr", (tag("th", cell) for cell in header)))
    lines = (Markup(f"\n{tag('tr', (tag('td', cell) for cell in row))}") for row in rows)
    return tag("div", tag("table", [head, *lines], style), "wide")


def folded(summary: str, content: Markup) -> Markup:
    """What is there to be looked up, and is printed only once it has been opened."""
    return tag("details", [tag("summary", summary), content])


def figure(lead: Sequence[Markup], svg: str, description: str) -> Markup:
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    image = Markup(f'<img alt="{escape(description)}" src="{source}">')
    return tag("section", [*lead, tag("div", image, "wide")])
