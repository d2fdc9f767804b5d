"""Writes the manual's tables of checks, families and settings from the code: `python -m docs.tables`.

A page asks for a table with `<!-- table: NAME -->` and `<!-- end -->`. The names and defaults of the settings come from
the code, and their meanings from `meanings.toml`, which must explain exactly the variables that the code reads.
"""

import ast
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from detection.checks import CHECKS
from detection.llm.config import Config
from forensics.families import FAMILIES
from tracelens.commands.serve import serve
from tracelens_client import settings as sdk

DOCS = Path(__file__).parent
SERVER_PACKAGES = ("tracelens", "evals", "forensics", "detection", "ingest", "accounts")
VARIABLE = re.compile(r"(TRACELENS|TYPESAFE)_[A-Z0-9_]*[A-Z0-9]|DATABASE_URL")
SLOT = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines) + "\n"


def checks(*, with_baseline: bool) -> str:
    built_in = (check for _, check in sorted(CHECKS.items()) if check.run.__module__.startswith("detection."))
    chosen = (check for check in built_in if check.compares == with_baseline)
    rows = ((f"`{check.name}`", check.description) for check in chosen)
    return markdown(("Check", "Finds"), rows)


def families() -> str:
    return markdown(("Family", "Meaning"), ((f"`{name}`", family.description) for name, family in FAMILIES.items()))


def server_variables() -> dict[str, object]:
    """Each variable that the server's source names, with its default where the code states one beside the name."""
    found: dict[str, object] = {}
    for package in SERVER_PACKAGES:
        for path in (DOCS.parent / package).rglob("*.py"):
            if VARIABLE.search(source := path.read_text(encoding="utf-8")):
                for name, default in _reads(ast.parse(source)):
                    found[name] = found.get(name) or default
    return found | {
        str(option.envvar): option.default
        for option in serve.params
        if isinstance(option.default, str | int)
        if option.envvar
    }


def _reads(module: ast.Module) -> Iterator[tuple[str, object]]:
    usual = structs.asdict(Config())
    for node in ast.walk(module):
        match node:
            case (
                ast.Call(args=[ast.Constant(str(name)), default, *_])
                | ast.BoolOp(op=ast.Or(), values=[ast.Call(args=[ast.Constant(str(name))]), default])
            ) if VARIABLE.fullmatch(name):
                match default:
                    case ast.Constant(value):
                        yield name, value
                    case ast.Attribute(value=ast.Name("usual"), attr=field):
                        yield name, usual[field]
            case ast.Constant(str(name)) if VARIABLE.fullmatch(name):
                yield name, None


def sdk_variables() -> dict[str, object]:
    defaults = structs.asdict(sdk.Settings())
    return {sdk.PREFIX + name.upper(): defaults[name] for name in defaults.keys() - {"redact_patterns", "serializer"}}


def settings() -> dict[str, str]:
    meanings = tomllib.loads((DOCS / "meanings.toml").read_text(encoding="utf-8"))
    in_sdk = sdk_variables()
    # The server names some of the SDK's variables too, to set them for the demo.
    in_server = {name: default for name, default in server_variables().items() if name not in in_sdk}
    defaults = in_server | in_sdk
    explained = {name for section in meanings.values() for name in section}
    if unmatched := explained ^ defaults.keys():
        raise ValueError(f"docs/meanings.toml and the code disagree about {', '.join(sorted(unmatched))}")
    return {
        title: markdown(("Variable", "Meaning"), ((f"`{n}`", text + _default(defaults[n])) for n, text in rows.items()))
        for title, rows in meanings.items()
    }


def _default(value: object) -> str:
    return f" Default: `{str(value).removesuffix('.0')}`." if value else ""


def pages() -> dict[Path, str]:
    """Each page that holds tables, as it should read."""
    tables = {"checks": checks(with_baseline=False), "baseline_checks": checks(with_baseline=True)}
    tables |= {"families": families(), **settings()}
    texts = {page: page.read_text(encoding="utf-8") for page in sorted(DOCS.glob("*.md"))}
    return {
        page: SLOT.sub(lambda slot: slot[1] + tables[slot[2]] + slot[3], text)
        for page, text in texts.items()
        if SLOT.search(text)
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
