"""The page as Markdown or HTML. Whatever a user named stays text in both."""

import html
import re
from collections.abc import Sequence

from fastpac.evaluation.answer import Answer
from fastpac.evaluation.formatting import printable
from fastpac.evaluation.report.chart import svg_of
from fastpac.evaluation.report.content import has_claims, report_of

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]|(?<=www)\.|:(?=\S)", re.IGNORECASE)
_MENTION = re.compile(r"[@#](?=\w)")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
body { overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin-top: 2rem; }
.answer { border-left: 5px solid #d90; padding: .1rem 1rem; background: #8881; }
.answer.yes { border-color: #2a6; } .answer.no { border-color: #d44; }
.answer strong { font-size: 1.2rem; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: .9rem; }
th, td { padding: .25rem .5rem; border-bottom: 1px solid #8884; text-align: left; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
th, th.number { white-space: normal; overflow-wrap: normal; vertical-align: bottom; }
td + td { white-space: nowrap; } td:first-child { overflow-wrap: break-word; }
figure { margin: 1.5rem 0; } figcaption, footer, .legend { font-size: .9rem; opacity: .8; }
svg { font-size: 13px; fill: currentColor; min-width: 34rem; }
.middle { text-anchor: middle; } .end { text-anchor: end; } .faint { opacity: .7; }
.grid { stroke: #8883; } .limit { stroke: currentColor; stroke-dasharray: 5 4; }
.chosen { stroke: #e70; fill: #e70; stroke-width: 3; }
.other { stroke: #38c; fill: #38c; stroke-width: 3; }
.endless { stroke-dasharray: 4 3; stroke-width: 2; }
.passes { fill: #2a62; } .fails { fill: #d442; }
"""


def markdown_of(result: Answer) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    report = report_of(result)
    sides = ["---"] * report.n_texts + ["---:"] * (len(report.header) - report.n_texts)
    parts = [
        f"# {_escaped(report.title)}",
        f"**{_escaped(report.answer)}** {_escaped(report.meaning)}".strip(),
        "\n".join([line(report.header), line(sides), *map(line, report.rows)]),
        _escaped(report.legend),
    ]
    for heading, sentences in report.lists.items():
        parts += [f"## {heading}", "\n".join(f"- {_escaped(each)}" for each in sentences)]
    return "\n\n".join([*parts, _escaped(report.footer)]) + "\n"


def _escaped(text: str) -> str:
    """No backslash stops a code host from linking a mention, but a word joiner does."""
    return _MENTION.sub(r"\g<0>&#8288;", _MARKUP.sub(r"\\\g<0>", printable(text)))


def html_of(result: Answer) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        kinds = [""] * report.n_texts + ["number"] * len(cells)
        return f"<tr>{''.join(map(_element, [tag] * len(cells), cells, kinds))}</tr>"

    report, mood = report_of(result), "yes" if result else "no" if result.certified else "open"
    answer = f"<p>{_element('strong', report.answer)}</p>{_element('p', report.meaning)}"
    parts = [_element("h1", report.title), f'<div class="answer {mood}">{answer}</div>']
    if has_claims(result):
        plotted = result._plotted(gaps=result._is_about_gaps)
        key = "A dot is an estimate, and the line through it shows what is still possible."
        key += " A dashed one runs off the plot." * (' endless"' in (svg := svg_of(plotted)))
        caption = f"{key * (not result.exact_from)} {plotted.caption}"
        figure = f'<div class="wide">{svg}</div>{_element("figcaption", caption)}'
        parts.append(f"<figure>{figure}</figure>")
    body = "\n".join(line("td", row) for row in report.rows)
    table = f"<table><thead>{line('th', report.header)}</thead><tbody>\n{body}\n</tbody></table>"
    parts += [f'<div class="wide">{table}</div>', _element("p", report.legend, "legend")]
    for heading, sentences in report.lists.items():
        points = "".join(_element("li", each) for each in sentences)
        parts += [_element("h2", heading), f"<ul>{points}</ul>"]
    head = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        _element("title", report.title),
        f"<style>{_STYLE}</style>",
    ]
    return "\n".join([*head, *parts, _element("footer", report.footer), "</html>\n"])


def _element(tag: str, text: str, kind: str = "") -> str:
    named = f' class="{kind}"' * bool(kind)
    return f"<{tag}{named}>{html.escape(printable(text))}</{tag}>"
