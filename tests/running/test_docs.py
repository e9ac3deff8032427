"""The docs' examples run as shown, their tables are those of the code, and their links lead somewhere."""

import re
import runpy
import shlex
import shutil

import pytest

from commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# "```yaml NAME" or "```python NAME" is a file to save. "```console" holds commands, each followed by parts of lines
# that it prints.
BLOCK = re.compile(r"^```(yaml|python(?= )|console)(.*?)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        pytest.param("docs/tutorial.md", marks=pytest.mark.slow),
        pytest.param("docs/how-to.md", marks=pytest.mark.slow),
        "docs/cases.md",
        "docs/ledger.md",
        "docs/quantization.md",
    ],
)
def test_examples(project, name):
    ran = 0
    for kind, info, body in BLOCK.findall((ROOT / name).read_text()):
        if kind != "console":
            project.write(info.strip(), body)
            continue
        if "cwd=repository" in info:
            shutil.copytree(ROOT / "reports", project.folder / "reports", dirs_exist_ok=True)
        for example in body.split("$ ")[1:]:
            command, *shown = example.splitlines()
            outcome = project.finish(project.start(*shlex.split(command)))
            assert outcome.status == ("exit=1" in info), outcome.text
            for line in shown:
                # The last digits of an error belong to the processor.
                pattern = re.sub(r"\d(\\\.\d+)?e\\-\d+", r"\\S+", re.escape(line.strip()))
                assert re.search(pattern, outcome.text), outcome.text
            ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert runpy.run_path(str(ROOT / "docs" / "generate.py"))["filled"](text) == text, "run python docs/generate.py"
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
