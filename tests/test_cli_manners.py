"""Help, suggestions, outputs, and odd names in the terminal, in files and in a notebook."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from rich.cells import cell_len

import irtjax
from irtjax.cli import main
from irtjax.data.export import unescape
from irtjax.workflow import progress
from tests.test_codes import BINARY

ODD = ["<script>", "=1+1", "$x_", "[red]", "007", "Zoë", "数学", "e\u0301&amp;"]
NAMES = [*ODD, *BINARY.columns[len(ODD) :]]
IDS = [*ODD, *(f"p{number}" for number in range(len(ODD), len(BINARY)))]
NAMED = BINARY.set_axis(NAMES, axis=1).set_axis(pd.Index(IDS, name="who"))


@pytest.mark.parametrize("name", main.commands)
def test_help_has_examples_that_use_real_options(run, name):
    text, command = run(f"{name} --help").stdout, main.commands[name]
    flags = {flag for each in command.params for flag in each.opts + each.secondary_opts}
    examples = re.findall(rf"^  (irtjax {name} .*)", text, re.M)
    assert examples
    assert {word for x in examples for word in shlex.split(x) if word[:2] == "--"} <= flags
    assert all(each.opts[0] in text for each in command.params if each.opts[0][0] == "-")
    assert len(text.splitlines()) < 70


def test_help_loads_neither_jax_nor_pandas_and_a_closed_pipe_is_quiet(tmp_path):
    script = (
        "import sys; from irtjax.cli import main\n"
        "for line in ['--help'], ['fit', '--help-all']: main(line, standalone_mode=False)\n"
        "assert not {'jax', 'pandas'} & set(sys.modules)"
    )
    assert b"Gauss-Hermite" in subprocess.check_output([sys.executable, "-c", script])
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [sys.executable, "-m", "irtjax", "--help"], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert done.stderr == b""


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("socre", "'score'"),
        ("fit binary.csv --modle 2pl", "--model"),
        ("fit binary.csv --model rash", "'rasch'"),
        ("fit binary.csv --scores WEL", "'wle'"),
        ("fit binary.csv --layout lnog", "'long'"),
        ("fit binery.csv", "'binary.csv'"),
        ("fit binary.csv --key binery.csv", "'binary.csv'"),
        ("fit binary.csv --reverse Q11", "'q11'"),
        ("fit groups.csv --group shcool", "'school'"),
        ("dif groups.csv --group school --reference nroth", "'north'"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(run, line, hint):
    BINARY.assign(school=["north", "south"] * 400).to_csv("groups.csv", index=False)
    done = run(line)
    assert done.exit_code == 2
    assert hint in done.stderr.split("Did you mean")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit binary.csv --out binary.csv/results", "is a file"),
        ("fit binary.csv --out taken", "it is a folder"),
        ("fit binary.csv --checkpoint binary.csv", "overwrite an input"),
        ("dif binary.csv --group q1 --out tkaen/dif.csv", "Did you mean 'taken/dif.csv'"),
        ("bank binary.csv --out ./binary.csv", "overwrite an input"),
    ],
)
def test_an_output_is_refused_before_the_work(run, monkeypatch, line, message):
    Path("taken/items.csv").mkdir(parents=True)
    for name in ("read", "dif", "load"):
        monkeypatch.setattr(irtjax, name, lambda *_, **__: pytest.fail("the work began"))
    done = run(line)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr


def test_ctrl_c_exits_with_130(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.ProgressBar, "report", interrupt)
    done = run("fit binary.csv --out out")
    assert (done.exit_code, done.stderr.strip(), Path("out").exists()) == (130, "Stopped.", False)


def test_a_table_that_needs_an_option_names_its_flag(run):
    Path("params.csv").write_text("item,slope,location\nq1,1.2,0\n")
    assert "Pass --D 1.7 for" in run("score params.csv binary.csv").stderr
    assert "the command irtjax bank" in run("link params.csv params.csv").stderr


def first_column(text):
    cells = list(pd.read_csv(io.StringIO(text), dtype=str).iloc[:, 0])
    assert not any(cell[0] in "=+-@" for cell in cells)
    return list(map(unescape, cells))


def test_odd_names_stay_the_same_text_in_every_output(run):
    NAMED.to_csv("odd.csv")
    NAMED.assign(**{"=1+1": 1, "Zoë": 1}).to_csv("flagged.csv")
    NAMED.assign(school=["[red]", "=b"] * 400).to_csv("groups.csv")
    assert list(json.loads(run("fit flagged.csv --json").stdout)["flagged"]) == ["=1+1", "Zoë"]
    assert ", ".join(ODD[:4]) in run("fit odd.csv --out out").stdout
    run("bank out/model.json --form slope-intercept --out mirt.csv")
    run("bank mirt.csv --out again.json")
    assert list(irtjax.load("again.json").items.index) == NAMES
    assert first_column(Path("out/items.csv").read_text("utf-8")) == NAMES
    assert first_column(run("bank again.json").stdout) == NAMES
    assert first_column(run("dif groups.csv --group school --csv").stdout) == NAMES
    run("simulate mirt.csv -n 800 --seed 1 --out new.csv")
    assert list(irtjax.read("new.csv").items) == NAMES
    for bank in ("out/items.csv", "mirt.csv", "again.json"):
        assert first_column(run(f"score {bank} odd.csv").stdout) == IDS

    header, *rows = run("dif groups.csv --group school").stdout.splitlines()
    assert [row.split()[0] for row in rows] == NAMES
    assert set(map(cell_len, rows)) == {cell_len(header)}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_notebook_shows_what_the_terminal_does_with_names_as_text():
    fit = irtjax.fit(NAMED)
    bank, analysis = irtjax.bank(fit.items), irtjax.item_analysis(fit)
    content = pd.DataFrame({"<script>": range(12)}, pd.Index(NAMES, name="item"))
    for result in (fit, bank, analysis, irtjax.explain(fit, content)):
        html = result._repr_html_()
        page = Page(html)
        assert html.startswith('<div class="tex2jax_ignore mathjax_ignore">')
        assert {"table"} <= page.tags <= {"div", "table", "tr", "th", "td", "p", "b", "ul", "li"}
        assert " ".join(page.texts).split() == str(result).replace("  - ", " ").split()
        assert "<script>" in str(result)
    assert set(ODD) <= set(Page(bank._repr_html_()).texts)
