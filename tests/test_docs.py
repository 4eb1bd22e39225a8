"""Runs the manual's examples, and checks the commands and links of every page."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from lifelong.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = ["tutorial", "curriculum", "commands", "python", "architecture", "metrics", "reports", "rules"]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


def commands(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lifelong ")]


@pytest.mark.parametrize("page", RUN)
def test_a_pages_examples_work_in_order(page, cli, workdir, monkeypatch):
    """A block with a title is saved as that file."""
    monkeypatch.setattr(sys, "path", [str(workdir), *sys.path])
    variables = {}
    for language, title, code in BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, variables)
        elif language == "sh":
            for command in commands(code):
                result = cli(*command)
                assert (result.code, bool(result.out)) == (0, True), (command, result.err)
    assert list(workdir.glob("*.db"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_commands_options_and_files_that_exist(page):
    text, known = page.read_text(encoding="utf-8"), get_command(app).commands
    for _, _, code in BLOCK.findall(text):
        for name, *arguments in commands(code):
            if not name.startswith("-"):
                options = {option for parameter in known[name].params for option in parameter.opts}
                assert {word for word in arguments if re.fullmatch("--[a-z-]+", word)} <= options | {"--help"}
    links = re.findall(r"]\(([^)#:]+)[)#]", BLOCK.sub("", text))
    assert [link for link in links if not (page.parent / link).exists()] == []
