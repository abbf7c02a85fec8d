"""Every example in the manual runs, and every link in it leads somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script(page):
    """A page as one program: ``python`` blocks as they are, ``sh`` ones in bash, ``# file:`` ones saved."""
    steps = []
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := re.match(r"# file: (\S+)\n", code):
            steps.append(
                f"__import__('pathlib').Path({named[1]!r}).write_text({code[named.end() :]!r}, 'utf-8')"
            )
        elif language == "python":
            steps.append(code)
        elif language == "sh":
            steps.append(f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)")
    return "\n".join(steps)


@pytest.mark.parametrize("page", [page for page in PAGES if script(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text(script(page), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "KDRRA_DATA": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize(
    "page", [*PAGES, *ROOT.glob("experiments/*/*.md")], ids=lambda page: f"{page.parent.name}/{page.name}"
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
