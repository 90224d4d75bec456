"""Results that are a few lines of text and some tables, in a terminal or a notebook."""

from html import escape

import pandas as pd

MOST_ROWS = 60
MOST_COLUMNS = 12


class Tables:
    """A result that prints its `heading` and its `tables`. R prints the same."""

    def heading(self) -> list[str]:
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        tables = (f"\n{title}:\n{table.to_string(**_LAYOUT)}" for title, table in self.tables().items())
        return "\n".join([*self.heading(), *tables])

    def _repr_html_(self) -> str:
        tables = (f"<h4>{escape(title)}</h4>{table.to_html(**_LAYOUT)}" for title, table in self.tables().items())
        return "".join([f"<p>{'<br>'.join(map(escape, self.heading()))}</p>", *tables])


_LAYOUT = {
    "float_format": "{:.3f}".format,
    "max_rows": MOST_ROWS,
    "max_cols": MOST_COLUMNS,
    "na_rep": "",
    "index_names": False,
}
