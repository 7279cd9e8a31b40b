"""Runs the examples in the README and the docs, each page in an empty folder."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import pellucid
from tests.cli.conftest import run  # noqa: F401
from tests.readers import from_print

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, run):  # noqa: F811
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page.name == "README.md":  # whose comparison would take long
        loans = tmp_path / "examples" / "synthetic_loans.csv"
        loans.write_text("".join(loans.read_text().splitlines(True)[:601]))
    names = {}  # each example on a page goes on from the last
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line)
            result = run(*arguments)
            assert (program, result.status) == ("pellucid", 0), result.err
    plt.close("all")


def test_the_readmes_model_is_what_its_command_fits(loans_file):
    """Near enough, since a search in float32 may end elsewhere on another processor."""
    [printed] = re.findall(r"```text\n(.*?)\n```", (ROOT / "README.md").read_text("utf-8"), re.S)
    X = pellucid.read_table(loans_file)
    y = X.pop("defaulted")
    fitted = pellucid.CompactClassifier(max_items=7).fit(X, y).predict_proba(X)[:, 1]
    assert abs(from_print(printed, X, None).values - fitted).mean() < 0.03


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """Those that GitHub gives to headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page.resolve(), anchor


def test_links_lead_to_files_and_headings():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in PAGES[1:]} <= linked


def test_every_picture_is_shown():
    shown = {target for page in PAGES for target, _ in links(page)}
    assert {picture.resolve() for picture in (ROOT / "docs" / "pictures").iterdir()} <= shown
