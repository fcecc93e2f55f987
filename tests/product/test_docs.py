import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import column

from footfall.demo import write_demo
from footfall.settings import Settings
from footfall.store.schema import VIEWS

ROOT = Path(__file__).parents[2]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    text = text.replace("/var/log/nginx", "footfall-demo/logs").replace("/var/www/html", "footfall-demo/site")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_command_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs" / "make_commands.py"))
    assert made["PAGE"].read_text(encoding="utf-8") == made["page"]()


def test_the_config_example_is_valid(write):
    assert Settings.read({}, write(examples("commands.md", "toml"))).session_gap == 2700


@pytest.mark.parametrize(
    "page", ["../README.md", "export.md", "python.md", "recipes.md", "stats.md", "store.md"]
)
def test_the_examples_run(run, write, page):
    write_demo(Path("footfall-demo"), 800)
    write(examples(page, "toml"), "docs.toml")
    commands = re.findall(r"(?m)^footfall (.*)", "".join(examples(page, "sh")))
    for command in commands:
        assert run(*shlex.split(command, comments=True))[0] == 0
    program = "".join(examples(page, "python"))
    exec(program, {})
    assert commands or program


def test_the_stores_tables_are_as_documented(demo):
    page = (ROOT / "docs" / "store.md").read_text(encoding="utf-8")
    for view in VIEWS:
        assert f"| `{view}` | {', '.join(column(demo, f'describe {view}'))} |" in page


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda it: it.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
