"""Results that are a few lines of text and some tables, in a terminal or a notebook."""

import textwrap
from html import escape
from typing import NamedTuple

import pandas as pd

MOST_ROWS = 20
MOST_COLUMNS = 12
WIDTH = 80


class Page(NamedTuple):
    """What is printed, in either language."""

    heading: list[str]
    tables: dict[str, pd.DataFrame]  # by title; an index is printed if it has a name
    more: dict[str, str]  # what was cut from each
    footing: list[str]


class Tables:
    """A result that prints its `heading`, the first rows of its `tables`, and its `footing`. R prints the same."""

    def heading(self) -> list[str]:
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        raise NotImplementedError

    def footing(self) -> list[str]:
        return []

    def page(self) -> Page:
        whole = self.tables()
        tables = {title: _cut(table) for title, table in whole.items()}
        more = {title: _left_out(table, tables[title]) for title, table in whole.items()}
        return Page(_wrapped(self.heading()), tables, more, _wrapped(self.footing()))

    def __repr__(self) -> str:
        heading, tables, more, footing = self.page()
        parts = [[f"{title}:", table.to_string(**_layout(table)), more[title]] for title, table in tables.items()]
        return "\n\n".join("\n".join(filter(None, lines)) for lines in [heading, *parts, footing] if lines)

    def _repr_html_(self) -> str:
        page = self.page()
        tables = (
            f"<h4>{escape(title)}</h4>{table.to_html(**_layout(table))}{_paragraph([page.more[title]])}"
            for title, table in page.tables.items()
        )
        return "".join([_paragraph(self.heading()), *tables, _paragraph(self.footing())])


def _cut(table: pd.DataFrame) -> pd.DataFrame:
    shown = table.iloc[:MOST_ROWS, :MOST_COLUMNS].copy()
    for name in [name for name, column in shown.items() if pd.api.types.infer_dtype(column) == "string"]:
        # Both languages align to the right, so padding sets text to the left.
        texts = shown[name].fillna("")
        width = max([len(str(name)), *map(len, texts)])
        shown[name] = texts.str.ljust(width)
        shown = shown.rename(columns={name: str(name).ljust(width)})
    return shown


def _left_out(table: pd.DataFrame, shown: pd.DataFrame) -> str:
    left = zip(table.shape, shown.shape, ("rows", "columns"), strict=True)
    more = " and ".join(f"{whole - part:,} more {kind}" for whole, part, kind in left if whole > part)
    return more and f"... and {more}"


def _wrapped(lines: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [part for line in lines for part in wrapper.wrap(line)]


def _paragraph(lines: list[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>" if any(lines) else ""


def _layout(table: pd.DataFrame) -> dict[str, object]:
    index = table.index.name is not None
    return {"float_format": "{:z.3f}".format, "na_rep": "", "index": index, "index_names": False}
