import ast
import re
import shlex
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest
import typer

from llmabm.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*/*.md"), *ROOT.glob("models/*/README.md")]


def rows_under(heading):
    section = (ROOT / "docs/reference/commands.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall(r"`([\w.]+)`", cell) for cell in row] for row in rows]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_lists_exactly_the_public_names():
    listed = defaultdict(set)
    for (module,), names in rows_under("Names"):
        listed[module].update(names)
    assert len(listed) > 10
    for name, names in listed.items():
        module = import_module(name)
        assert names == set(module.__all__), name
        assert all(hasattr(module, each) for each in names)


def test_the_reference_lists_every_command():
    listed = {command for commands, _ in rows_under("Commands") for command in commands}
    assert listed == set(typer.main.get_command(app).commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_example_names_real_commands_options_and_imports(page):
    wrong = []
    for language, text in blocks(page):
        if language == "python":
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("llmabm"):
                    public = import_module(node.module).__all__
                    wrong += [alias.name for alias in node.names if alias.name not in public]
        for line in re.findall(r"(?m)^(?:\$ )?llmabm (.*)", text.replace("\\\n", "")):
            command, words = typer.main.get_command(app), shlex.split(line, comments=True)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            options = {name for each in command.params for name in each.opts + each.secondary_opts}
            given = (word.strip("[].") for word in words)
            wrong += [f"{word} in {line}" for word in given if word.startswith("--") and word not in options]
    assert wrong == []


def test_every_link_within_the_docs_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*/*.md")]
    assert [path for path in paths if path not in readme] == []
