"""Joins the ES modules in `scripts` into one script, so that the page is one file.

A module may use `import { a, b } from "./other.js"`, and `export` before a declaration.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from pellucid.render.page.blocks import Section

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w.]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:function\*?|const|class) (\w+))", re.MULTILINE)


class Workbench(NamedTuple):
    """The sections that a script fills, and the module that holds the model for it."""

    sections: Sequence[Section] = ()
    module: str = ""


def page_script(module: str) -> str:
    return bundled(["main.js", *["workbench.js"] * bool(module)], {"generated.js": module})


def bundled(entries: Iterable[str], generated: Mapping[str, str]) -> str:
    """The entries and all that they import. `generated` has the modules that are no files."""
    done: dict[str, str] = {}

    def add(name: str) -> None:
        if name in done:
            return
        path = files("pellucid.render.page") / "scripts" / name
        source = generated.get(name) or path.read_text("utf-8")
        for _, imported in _IMPORT.findall(source):
            add(imported)
        body = _EXPORT.sub("", _IMPORT.sub(r'const \1 = modules["\2"];', source))
        exported = ", ".join(_EXPORT.findall(source))
        done[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exported} }};\n}})();\n'

    for entry in entries:
        add(entry)
    return "".join(["const modules = {};\n", *done.values()])
