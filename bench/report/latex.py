"""A leaderboard's tables as LaTeX, which compiles alone or within a paper and needs no package."""

import re
import unicodedata
from collections.abc import Sequence

from bench.report.markdown import SIGNATURE
from bench.report.phrases import caveat, seed_range
from bench.report.ranking import Table, cells_against_best
from bench.results.comparison import deciding_test
from bench.results.data_phrases import data_sentences
from bench.results.number_phrases import score_text, span
from bench.results.performance import clinical_lines

_LINES_ON_A_PAGE = 40
_SPELLINGS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"${character}$" for character in "<>|"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"$\backslash$",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "×": r"$\times$",
    "≈": r"$\approx$",
    "†": r"$\dagger$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u0327\u030c", "`'^~\"cv", strict=True))
# Within a document, LaTeX has made \@nodocument harmless.
_OPENING = r"""\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\benchbegin{}\def\benchend{}
\else
  \def\benchbegin{\documentclass{article}\textwidth=19cm\oddsidemargin=-1.3cm\begin{document}}
  \def\benchend{\end{document}}
\fi
\benchbegin"""


def latex_tables(tables: Sequence[Table], positive: int | None) -> str:
    """Returns a file with each ranking and, for two classes, its sensitivities and specificities."""
    blocks = [f"% {SIGNATURE}: edits are lost. Compile it alone, or \\input it.", _OPENING]
    for table in tables:
        where = f"{table.data.name}, {table.title}"
        if table.ranking:
            blocks += _floats(*_ranking(table), _caption(table, where), left=(1,))
        if positive is not None:
            caption = f"{where}, with 95% intervals. The positive class is {table.rows[0].classes[positive]}."
            blocks += _floats(*clinical_lines(table.rows, positive), caption, left=(0, 1))
    return "\n\n".join([*blocks, r"\benchend"]) + "\n"


def _ranking(table: Table) -> tuple[list[str], list[list[str]]]:
    metric, lines = table.metric, []
    header = ["rank", "method", f"{metric.title} (95% interval)", "over seeds", "minus best", "p", "Holm-adjusted p"]
    for entry in table.ranking:
        tested = cells_against_best(entry, metric)
        name = entry.row.name + (" †" if caveat(entry.row.spec) else "")
        score = f"{score_text(entry.score, metric)} ({span(entry.interval, metric)})"
        lines.append([entry.place, name, score, seed_range(entry.row, metric), *tested])
    if all(len(row.runs) == 1 for row in table.rows):
        for line in (header, *lines):
            del line[3]
    return header, lines


def _caption(table: Table, where: str) -> str:
    test = deciding_test(table.rows[0], table.metric)
    legend = (
        f"≈ marks a method not distinguished from the best ({test}), whose 95% interval of the difference is shown."
    )
    caveats = sorted({f"† {caveat(row.spec).replace('`', '')}" for row in table.rows if caveat(row.spec)})
    return " ".join([f"{where}:", *data_sentences(table.data), legend, *caveats])


def _floats(header: list[str], lines: list[list[str]], caption: str, left: Sequence[int]) -> list[str]:
    """Returns a table environment for each page of lines."""
    columns, floats = "".join("l" if at in left else "r" for at in range(len(header))), []
    for start in range(0, len(lines), _LINES_ON_A_PAGE):
        head, *body = (" & ".join(map(_text, line)) + r" \\" for line in (header, *lines[start:][:_LINES_ON_A_PAGE]))
        tabular = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
        centred = [r"\makebox[\linewidth]{%", *tabular, "}"]  # a wide one juts out equally on both sides
        opening = [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"]
        floats.append("\n".join([*opening, rf"\caption{{{_text(caption)}}}\smallskip", *centred, r"\end{table}"]))
    return floats


def _text(text: str) -> str:
    """Returns text that LaTeX sets literally. A letter that its basic fonts lack is given by its code point."""
    spelt = "".join(_SPELLINGS.get(character) or _letter(character) for character in " ".join(text.split()))
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", spelt)


def _letter(character: str) -> str:
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isprintable() and not accents:
        return character
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    return f"U+{ord(character):04X}"
