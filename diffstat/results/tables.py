"""statsmodels' summary and tables, with cells that are escaped for each format."""

import csv
import html
import io
import textwrap
from collections.abc import Callable
from typing import Any

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from diffstat.results.escaping import for_latex, for_spreadsheet

WIDTH = 78


class TextTable(SimpleTable):  # type: ignore[misc]
    """Rows of text under an optional header; ``aligns`` has an l or r per column."""

    def __init__(
        self, rows: list[list[str]], header: list[str] | None, title: str, aligns: str
    ) -> None:
        self.rows, self.header, self.aligns = rows, header, aligns
        super().__init__(rows, None, None, title, data_aligns=aligns)
        if header:
            self.insert(0, header, datatype="data")

    def as_text(self, **options: Any) -> str:
        if options:
            return str(super().as_text(**options))
        rows = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        widths[0] += max(WIDTH - sum(widths) - 2 * (len(widths) - 1), 0)
        line = "  ".join(
            f"{{:{'<' if align == 'l' else '>'}{width}}}"
            for align, width in zip(self.aligns, widths, strict=True)
        )
        # Laid out here, as statsmodels takes seconds over a support of thousands.
        lines = [line.format(*row) for row in rows]
        rule = "=" * len(lines[0])
        if self.header:
            lines.insert(1, "-" * len(rule))
        return "\n".join([self.title.center(len(rule)), rule, *lines, rule])

    def _escaped(self, escape: Callable[[str], str]) -> Any:
        return SimpleTable(
            [list(map(escape, row)) for row in self.rows],
            self.header and list(map(escape, self.header)),
            title=escape(self.title),
            data_aligns=self.aligns,
            ltx_fmt={"replacements": {}},
        )

    def as_html(self, **options: Any) -> str:
        return str(self._escaped(html.escape).as_html(**options))

    def as_latex_tabular(self, center: bool = True, **options: Any) -> str:
        return str(self._escaped(for_latex).as_latex_tabular(center, **options))

    def as_csv(self, **_: Any) -> str:
        return _as_csv(
            [[self.title], *([self.header] if self.header else []), *self.rows]
        )


def facts_table(title: str, facts: dict[str, str]) -> TextTable:
    """A name and a value to a row."""
    rows = [[f"{key}:", value] for key, value in facts.items()]
    return TextTable(rows, None, title, "lr")


def _as_csv(rows: list[list[str]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        map(for_spreadsheet, row) for row in rows
    )
    return out.getvalue()


class TextSummary(Summary):  # type: ignore[misc]
    """Tables, then notes in plain words."""

    def __init__(self, tables: list[TextTable], notes: list[str]) -> None:
        super().__init__()
        self.tables, self.extra_txt = tables, "\n".join(notes)

    def __repr__(self) -> str:
        return self.as_text()

    def _notes(self) -> list[str]:
        return (self.extra_txt or "").splitlines()

    def as_text(self) -> str:
        notes = "\n".join(
            textwrap.fill(
                note,
                WIDTH,
                subsequent_indent="  ",
                break_on_hyphens=False,
                break_long_words=False,
            )
            for note in self._notes()
        )
        return "\n\n".join([*map(str, self.tables), notes]).rstrip()

    def as_html(self) -> str:
        notes = [f"<p>{html.escape(note)}</p>" for note in self._notes()]
        return "\n".join([*(table.as_html() for table in self.tables), *notes])

    def as_latex(self) -> str:
        parts = [
            rf"\begin{{center}}\textbf{{{for_latex(table.title)}}}\end{{center}}"
            "\n" + table.as_latex_tabular()
            for table in self.tables
        ]
        return "\n\n".join([*parts, *map(for_latex, self._notes())])

    def as_csv(self) -> str:
        notes = _as_csv([[note] for note in self._notes()])
        return "\n".join([*(table.as_csv() for table in self.tables), notes])
