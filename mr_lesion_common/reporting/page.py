"""Self-contained, printable HTML pages. Every piece of text is escaped here."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from PIL import Image

from .. import DISCLAIMER
from ..io.output import display

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; color: #111 }
h1 { margin-bottom: 0 } h2 { font-size: 1.15em; margin-top: 1.6em; break-after: avoid }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .93em }
th, td { border-bottom: 1px solid #ccc; padding: .25em .6em; text-align: left; overflow-wrap: break-word }
th { vertical-align: top } thead th { vertical-align: bottom }
 td.number { text-align: right } tr, img { break-inside: avoid }
td.long { overflow-wrap: anywhere } img { max-width: 100%; margin: 0 4px 4px 0; vertical-align: top }
figure { display: inline-block; margin: 0 8px 10px 0; break-inside: avoid } figure img { display: block; margin: 0 }
.lead { font-size: 1.25em; font-weight: 600 } .note { color: #555 }
.warning { border-left: 4px solid #c60; padding-left: .7em }
@media print { body { margin: 0; font-size: 10pt } }
"""


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    """`parts` come from the other functions of this module."""
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    body = "\n".join([f"<h1>{escape(title)}</h1>", paragraph(DISCLAIMER, "note"), *parts])
    path.write_text(
        f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n',
        "utf-8",
        "replace",
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str, style: str = "plain") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def table(rows: Sequence[Mapping[str, object]], columns: Sequence[str] | None = None) -> str:
    columns = columns or list(rows[0])
    head = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(_cell(row.get(column, '')) for column in columns)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def facts(record: Mapping[str, object]) -> str:
    rows = "".join(f"<tr><th>{escape(key)}</th>{_cell(_flat(value))}</tr>" for key, value in record.items())
    return f"<table>{rows}</table>"


def picture(image: Image.Image, description: str) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=2)
    data = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def figure(image: Image.Image, caption: str) -> str:
    return f"<figure>{picture(image, caption)}<figcaption>{escape(caption)}</figcaption></figure>"


def _flat(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_flat(item)}" for key, item in value.items() if item is not None)
    return ", ".join(map(_flat, value)) if isinstance(value, list | tuple) else display(value)


def _cell(value: object) -> str:
    text = display(value)
    style = "number" if isinstance(value, int | float) else "long" if len(text) > 30 else "text"
    return f'<td class="{style}">{escape(text)}</td>'
