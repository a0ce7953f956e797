"""The manual's examples run, its commands exist, and its links lead somewhere.

On the pages in `RUN`, blocks marked `python` and `sh` are run in order, and a `text` block must be
in the last command's output. A `console` block is only parsed, as it needs a board or a network.
Other pages' examples are run beside the tests of what they show.
"""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

from support.manual import BLOCK, ROOT, examples
from xnorforge.cli.main import COMMANDS, make_app
from xnorforge.model import load_data, train

PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
RUN = {"tutorial": ["docs/tutorial.md"], "python": ["docs/python.md", "docs/file-format.md"]}


def commands(block):
    """The arguments of each `xnorforge` command in a block of shell."""
    lines = re.findall(r"^(?:\$ |\w+=\S+ )?xnorforge (.*)", block.replace("\\\n", " "), re.M)
    return [shlex.split(re.split(r" (?:&&|\||>) ", line)[0], comments=True) for line in lines]


@pytest.mark.parametrize("name", RUN)
def test_examples_run(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, output = {}, ""
    for page in RUN[name]:
        for kind, block in BLOCK.findall(PAGES[page]):
            if kind == "python":
                exec(compile(block, page, "exec"), names)
            elif kind == "text":
                assert set(block.splitlines()) <= set(output.splitlines())
            elif kind == "sh":
                assert len(commands(block)) == len(block.splitlines())
                for arguments in commands(block):
                    outcome = cli(*arguments)
                    assert outcome.status == 0, outcome.stderr
                    output = outcome.stdout
    if name == "python":
        assert (names["weights"] == names["network"].layers[0].weights).all()
    else:
        assert (tmp_path / "board/report.html").exists()


def test_the_example_of_loading_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{n},{n % 7},{'AB'[n > 19]}\n" for n in range(40))
    Path("beans.csv").write_text(f"Area,Ratio,Class\n{rows}")
    Path("new_beans.csv").write_text("Class,Ratio,Area\nB,2,30\n")
    names = {"network": train(load_data("beans.csv", label="Class"), "4", epochs=1).network}
    exec(examples("data")[0], names)
    assert (names["samples"].x.ravel().tolist(), names["samples"].y.tolist()) == ([30, 2], [1])


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page):
    group = get_command(make_app())
    for kind, block in BLOCK.findall(PAGES[page]):
        if kind in ("sh", "console", "bash"):
            for name, *arguments in commands(block):
                if not name.startswith("-") and "--help" not in arguments:
                    group.commands[name].make_context(name, arguments)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target.read_text("utf-8")), link


def test_every_command_is_listed():
    assert set(re.findall(r"^\| `(\w+) ", PAGES["docs/cli.md"], re.M)) >= set(COMMANDS)


def test_the_listed_functions_exist():
    rows = re.findall(r"^\| `(xnorforge[.\w]+)` \| (.*?) \|", PAGES["docs/python.md"], re.M)
    assert rows
    for module, names in rows:
        for name in re.findall(r"\w+", names):
            assert callable(getattr(import_module(module), name))
