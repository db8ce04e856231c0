"""Results as a list of parts, which show as text in a terminal and as HTML in a notebook."""

import abc
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd
from rich.cells import cell_len

_WIDTH = 96


class Facts(NamedTuple):
    """Pairs of a label and a text, under any title."""

    pairs: Sequence[tuple[str, str]]
    title: str = ""

    def lines(self) -> Iterator[str]:
        pairs = [(printable(label), printable(text)) for label, text in self.pairs]
        width = max((cell_len(label) for label, _ in pairs), default=0)
        yield from [self.title] * bool(self.title)
        for label, text in pairs:
            yield f"{'  ' * bool(self.title)}{_padded(label, width)}  {text}".rstrip()

    def html(self) -> str:
        rows = (_cell("th", label) + _cell("td", text) for label, text in self.pairs)
        return _heading(self.title) + _table(rows)


class Table(NamedTuple):
    """A frame with `style` for its floats, and at most `most` rows."""

    frame: pd.DataFrame
    style: str = "{:.3f}"
    most: int | None = None
    least_width: int = 0

    def lines(self) -> Iterator[str]:
        columns: list[list[str]] = []
        for cells, is_numeric in self._columns():
            cells = list(map(printable, cells))
            width = max(self.least_width + (not columns), *map(cell_len, cells))
            columns.append([_padded(cell, width, is_numeric) for cell in cells])
        yield from ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        yield from self._rest()

    def html(self) -> str:
        columns = [
            [
                _cell("td" if row and at >= self.frame.index.nlevels else "th", cell, is_numeric)
                for row, cell in enumerate(cells)
            ]
            for at, (cells, is_numeric) in enumerate(self._columns())
        ]
        rows = ("".join(row) for row in zip(*columns, strict=True))
        return _table(rows) + "".join(f"<p>{each}</p>" for each in self._rest())

    def _columns(self) -> Iterator[tuple[list[str], bool]]:
        """Each with its heading first, and whether it holds numbers."""
        frame = self.frame.iloc[: self.most]
        rows = list(frame.index) if frame.index.nlevels > 1 else [(x,) for x in frame.index]
        for level, name in enumerate(frame.index.names):
            outer = [row[: level + 1] for row in rows]
            cells = [
                "" if at and own == outer[at - 1] and own != rows[at] else self._text(own[-1])
                for at, own in enumerate(outer)
            ]
            yield ["" if name is None else str(name), *cells], False
        for name, column in frame.items():
            heading = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
            yield (
                [heading, *map(self._text, column)],
                all(isinstance(x, Real) for x in column.dropna()),
            )

    def _text(self, value: Any) -> str:
        if pd.isna(value) is True:
            return ""
        return self.style.format(value) if pd.api.types.is_float(value) else str(value)

    def _rest(self) -> list[str]:
        count = len(self.frame) - len(self.frame.iloc[: self.most])
        return [f"and {count:,} more"] * (count > 0)


class Notes(NamedTuple):
    """Sentences, which may name options."""

    texts: Sequence[str]

    def lines(self) -> Iterator[str]:
        yield from ["Notes"] * bool(self.texts)
        for text in map(printable, self.texts):
            yield from textwrap.wrap(
                text,
                _WIDTH,
                initial_indent="  - ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )

    def html(self) -> str:
        entries = "".join(f"<li>{_escaped(text)}</li>" for text in self.texts)
        return f"{_heading('Notes')}<ul>{entries}</ul>" * bool(self.texts)


class Text(NamedTuple):
    rows: Sequence[str]

    def lines(self) -> Iterator[str]:
        return map(printable, self.rows)

    def html(self) -> str:
        return f"<p>{'<br>'.join(map(_escaped, self.rows))}</p>"


Part = Facts | Table | Notes | Text


class Displayed(abc.ABC):
    """A result that says once what it shows."""

    @abc.abstractmethod
    def _parts(self) -> list[Part]: ...

    def _as_text(self, reworded: Callable[[str], str] = str) -> str:
        """The command line has its notes `reworded` to name flags."""
        parts = self._parts()
        return as_text(
            Notes([*map(reworded, x.texts)]) if isinstance(x, Notes) else x for x in parts
        )

    def __repr__(self) -> str:
        return self._as_text()

    def _repr_html_(self) -> str:
        # The two classes keep versions 2 and 3 of MathJax away from dollar signs in names.
        body = "\n".join(part.html() for part in self._parts())
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def as_text(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, ("\n".join(part.lines()) for part in parts)))


def printable(line: str) -> str:
    """Names come from files, and must not steer the terminal."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _padded(text: str, width: int, to_the_right: bool = False) -> str:
    """By the cells that it takes in a terminal: two for a wide character, none for an accent."""
    gap = " " * (width - cell_len(text))
    return gap + text if to_the_right else text + gap


def _escaped(text: str) -> str:
    return escape(printable(text))


def _heading(title: str) -> str:
    return f"<p><b>{_escaped(title)}</b></p>" * bool(title)


def _cell(tag: str, text: str, to_the_right: bool = False) -> str:
    return (
        f'<{tag} style="text-align:{"right" if to_the_right else "left"}">{_escaped(text)}</{tag}>'
    )


def _table(rows: Iterable[str]) -> str:
    return f'<table class="dataframe">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'
