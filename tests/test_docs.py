"""Every `python` block in the manual runs. A page's blocks share one namespace and one folder."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

from sheafdgl.plugin_system.hookspecs import KINDS
from sheafdgl.registry.config import Config

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:\$ )?sheafdgl (.*)", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name)
def test_the_code_on_a_page_runs(page, monkeypatch):
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_commands_have_the_flags_that_a_page_gives_them(page, cli):
    shell = re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    for line in COMMAND.findall("".join(shell).replace("\\\n", "")):
        assert cli(*shlex.split(line, comments=True), "--help").exit_code == 0, line


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("registry.md", Config.model_fields.keys() - {"model"}),
        ("plugins.md", [k.hook for k in KINDS.values()]),
    ],
)
def test_each_setting_and_hook_is_in_the_manual(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_blank_line_ends_each_table(page):
    text = page.read_text()
    assert re.findall(r"^\|.*\n(?!<!--)[^|\n].*", text, re.MULTILINE) == []
    assert re.findall(r"^\|.*\n\|.*\n\|---", text, re.MULTILINE) == []
