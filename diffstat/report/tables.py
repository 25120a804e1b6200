"""statsmodels' summary and tables, with cells that are escaped for each format."""

import csv
import html
import io
import re
import textwrap
from typing import Any

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from diffstat.report.escaping import for_latex, for_spreadsheet

WIDTH = 78
_WRAPPER = textwrap.TextWrapper(
    WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
)


class TextTable(SimpleTable):  # type: ignore[misc]
    """Rows of text under an optional header; ``aligns`` has an l or r per column.

    It lays itself out, as statsmodels takes seconds over a support of thousands.
    """

    def __init__(
        self, rows: list[list[str]], header: list[str] | None, title: str, aligns: str
    ) -> None:
        self.rows, self.aligns = rows, aligns
        self.head = [header] if header else []  # as rows, of which there may be none
        super().__init__(rows, None, None, title, data_aligns=aligns)
        if header:
            self.insert(0, header, datatype="data")

    def as_text(self, **options: Any) -> str:
        if options:
            return str(super().as_text(**options))
        rows = [*self.head, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        widths[0] += max(WIDTH - sum(widths) - 2 * (len(widths) - 1), 0)
        line = "  ".join(
            f"{{:{'<' if align == 'l' else '>'}{width}}}"
            for align, width in zip(self.aligns, widths, strict=True)
        )
        lines = [line.format(*row) for row in rows]
        rule = "=" * len(lines[0])
        if self.head:
            lines.insert(1, "-" * len(rule))
        return "\n".join([self.title.center(len(rule)), rule, *lines, rule])

    def as_html(self, **_: Any) -> str:
        def line(tag: str, row: list[str]) -> str:
            cells = f"</{tag}> <{tag}>".join(map(html.escape, row))
            return f"<tr><{tag}>{cells}</{tag}></tr>"

        caption = f"<caption>{html.escape(self.title)}</caption>"
        lines = [line("th", row) for row in self.head]
        lines += [line("td", row) for row in self.rows]
        return "\n".join(['<table class="simpletable">', caption, *lines, "</table>"])

    def as_latex_tabular(self, center: bool = True, **_: Any) -> str:
        def line(row: list[str]) -> str:
            return " & ".join(map(for_latex, row)) + r" \\"

        lines = [
            rf"\begin{{tabular}}{{{self.aligns}}}",
            r"\toprule",
            *(line(row) + "\n\\midrule" for row in self.head),
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(
            [r"\begin{center}", *lines, r"\end{center}"] if center else lines
        )

    def as_csv(self, **_: Any) -> str:
        return _as_csv([[self.title], *self.head, *self.rows])


def facts_table(title: str, facts: dict[str, str]) -> TextTable:
    """A name and a value to a row. A long list goes on over further rows."""
    rows, room = [], WIDTH - max(map(len, facts)) - 3
    for key, value in facts.items():
        first, *items = re.split(r"(?<=\),) ", value)
        rows.append([f"{key}:", first])
        for item in items:
            if len(rows[-1][1]) + len(item) < room:
                rows[-1][1] += f" {item}"
            else:
                rows.append(["", item])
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
        notes = "\n".join(map(_WRAPPER.fill, self._notes()))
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
