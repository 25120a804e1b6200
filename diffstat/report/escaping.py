"""Keep users' text as text in a spreadsheet or in LaTeX."""

import re
import unicodedata

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row break these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
for _code, _name in enumerate(_GREEK.split(), 0x3B1):
    if _name != "-":
        _LATEX[chr(_code)] = rf"\ensuremath{{\{_name}}}"
    if _name in "gamma delta theta lambda xi pi sigma phi psi omega".split():  # noqa: SIM905
        _LATEX[chr(_code).upper()] = rf"\ensuremath{{\{_name.title()}}}"

# Symbols that pdflatex does not know, and that many text fonts lack.
_SYMBOLS = {
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "≡": r"\equiv",
    "∞": r"\infty",
    "√": r"\surd",
    "∆": r"\Delta",
    "↔": r"\leftrightarrow",
    "\N{GREEK SMALL LETTER OMICRON}": "o",
    "\N{MINUS SIGN}": "-",
    "\N{PRIME}": "'",
    "\N{DOUBLE PRIME}": "''",
}
for _mark, _raised in ("_", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎"), ("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾"):
    for _character, _plain in zip(_raised, "0123456789+-=()", strict=True):
        _SYMBOLS[_character] = "{}" + _mark + _plain
_LATEX |= {character: rf"\ensuremath{{{math}}}" for character, math in _SYMBOLS.items()}
# TeX refuses control characters, and a blank line would end a heading.
_LATEX |= {chr(code): " " for code in [*range(0x20), *range(0x7F, 0xA0)]}

_TO_LATEX = str.maketrans(_LATEX)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def for_latex(text: str) -> str:
    """Other scripts, such as Cyrillic, stay as they are, for a Unicode engine."""
    return unicodedata.normalize("NFC", text).translate(_TO_LATEX)


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run as a formula."""
    runs = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if runs and not _NUMBER.fullmatch(text) else text
