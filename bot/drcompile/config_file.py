"""Reading the settings from a pyproject.toml, with errors in that file's own terms."""

import re
from collections.abc import Mapping

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from drcompile import pyproject
from drcompile.config import (
    MAX_JOBS,
    BenchmarkSettings,
    CostLimits,
    EnvironmentSettings,
    Settings,
    normalize_keys,
    settings_file,
)
from drcompile.errors import UserError, suggestion

MAX_BYTES = 2**20
_NOT_TYPED = ("directory", "environment")


def parse_settings(data: bytes, source: str = "", directory: str = "") -> Settings | None:
    """Read the settings of the project in `directory`. None if there is no `[tool.drcompile]`."""
    source = source or settings_file(directory)
    if len(data) > MAX_BYTES:
        raise UserError(f"{source} is over the limit of 1 MiB. Check that it is the right file.")
    text = pyproject.to_text(data)
    try:
        document = pyproject.parse(text)
    except ValueError as error:
        raise UserError(f"{source} is not valid TOML: {error}. Fix the file.") from None
    table = _settings_table(document, source)
    if has_misplaced_role(text, table or {}):
        raise UserError(f"{source} has override-role outside [tool.drcompile]. Move it there.")
    if table is None:
        return None
    for key in sorted(table.keys() & _NOT_TYPED):
        raise UserError(
            f'{source}: [tool.drcompile] has no setting "{key}". For a project in a subfolder, '
            "move the settings to its pyproject.toml. For several, write "
            "[tool.drcompile.environments.NAME], which takes `directory`."
        )
    for key in ("benchmarks", "environments"):
        if tables := pyproject.table_at(table, key):
            table[key] = {
                name: normalize_keys(inner, source) if isinstance(inner, dict) else inner
                for name, inner in tables.items()
            }
    try:
        settings = Settings.model_validate(table | {"directory": directory})
    except ValidationError as error:
        messages = (f"{source}: {_explain(problem)}" for problem in error.errors())
        raise UserError("\n".join(messages)) from None
    if settings.jobs > MAX_JOBS:
        raise UserError(
            f"{source}: each environment has its own shards, and GitHub allows {MAX_JOBS} jobs in "
            "all. Lower `shards`."
        )
    return settings


def has_misplaced_role(text: str, table: Mapping[str, object]) -> bool:
    """Whether the file restricts `override-role` outside `table`, as under a misspelt header."""
    line = r"""(?im)^[ \t]*override[-_]role[ \t]*=[ \t]*["'](maintain|admin)"""
    return "override-role" not in table and bool(re.search(line, text))


def _settings_table(document: pyproject.Table, source: str) -> pyproject.Table | None:
    """Find `[tool.drcompile]`. A misspelt header is an error, or it would be silently ignored."""
    similar = {
        name: table
        for name, table in (pyproject.table_at(document, "tool") or {}).items()
        if re.sub(r"[^a-z]", "", name.lower()).startswith("drcomp")
    }
    tools = normalize_keys(similar, source)
    if not tools:
        return None
    table = tools.get("drcompile")
    if table is None:
        raise UserError(f"{source} has [tool.{next(iter(tools))}]. Rename it to [tool.drcompile].")
    if not isinstance(table, dict):
        raise UserError(f"{source}: tool.drcompile must be a table. Write [tool.drcompile].")
    return normalize_keys(table, source)


def _explain(problem: ErrorDetails) -> str:
    """Reword one of Pydantic's errors in the terms of the TOML file."""
    keys = [str(part) for part in problem["loc"] if not isinstance(part, int) and part != "[key]"]
    models: dict[str, type[BaseModel]] = {
        "benchmarks": BenchmarkSettings,
        "environments": EnvironmentSettings,
    }
    inner = keys[0] in models and len(keys) > 2
    table = f'[tool.drcompile.{keys[0]}."{keys[1]}"]' if inner else "[tool.drcompile]"
    if problem["type"] == "extra_forbidden":
        model = models[keys[0]] if inner else Settings
        if keys[-3:-2] == ["costs"]:
            model, table = CostLimits, f"{table.removesuffix(']')}.costs.{keys[-2]}]"
        fields = [name for name in model.model_fields if inner or name not in _NOT_TYPED]
        names = [name.replace("_", "-") for name in fields]
        hint = suggestion(keys[-1], names) or f" It takes {', '.join(names)}."
        return f'{table} has no setting "{keys[-1]}".{hint}'
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    reason = re.sub(r"a valid tuple", "a list of strings", reason)
    reason = re.sub(r"a valid dictionary.*", "a table", reason)
    return f"{'.'.join(keys[2:] if inner else keys)} in {table}: {reason}."
