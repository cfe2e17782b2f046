"""The `[tool.drcompile]` table: its settings, and how they are read and checked."""

import re
from collections.abc import Collection, Iterable, Mapping
from glob import escape
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from drcompile import pyproject
from drcompile.errors import UserError, suggestion
from drcompile.models.costs import MEASURES, Cost
from drcompile.pytest_entry import is_pytest, parse_entry
from drcompile.worker.collect.names import matches as matches
from drcompile.worker.collect.names import spellings

MAX_BYTES = 2**20
BUILTIN = "builtin"
CREEP_BUDGET = 5.0
_INHERITED = ("threshold", "creep_budget", "block_on", "paths")


def _percent(value: object) -> float:
    """Read a percentage such as "1.5%" or "1,5 %". An ambiguous number is an error."""
    text = str(value).strip()
    match = re.fullmatch(r"\+?(\d+(?:[.,]\d*)?|[.,]\d+)\s*([%％]?)", text)
    if not match:
        raise ValueError(f'{text!r} is not a percentage. Write it like "1%" or "1.5%"')
    digits, percent_sign = match.groups()
    number = float(digits.replace(",", "."))
    if number <= 0:
        raise ValueError('it must be above 0%, since counts always have some noise. Try "1%"')
    if not percent_sign:
        raise ValueError(
            f"{text} could be a percentage ({number:g}%) or a fraction ({number * 100:g}%). "
            f'Write "{number:g}%" or "{number * 100:g}%"'
        )
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(f'{text} could be "{number:g}%" or "{number * 1000:g}%". Write one')
    return number


def _word(value: object) -> object:
    """Normalize one of a fixed set of choices: "Graph Breaks" becomes "graph_breaks"."""
    return re.sub(r"[ -]", "_", value.strip().lower()) if isinstance(value, str) else value


def _strings(value: object) -> object:
    """Accept one string as a list of one, and drop blank entries."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return value
    stripped = [item.strip() if isinstance(item, str) else item for item in items]
    return [item for item in stripped if item != ""]


def _mention(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"[@/!]?\w[\w-]{0,38}", value.strip(), re.ASCII):
        raise ValueError('it must be one word, such as "@bot" or "/perf"')
    return value.strip() if value.strip()[0] in "@/!" else f"@{value.strip()}"


def _seconds(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number of seconds, such as 600")
    return value


def _no_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError("it contains a NUL character, which cannot be passed to a program")
    return value


def _variable_name(name: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{name!r} cannot name a variable")
    return name


def _merge_method(value: object) -> object:
    return {True: "squash", False: "off"}[value] if isinstance(value, bool) else _word(value)


def _variables(value: object) -> object:
    """Read `env`: a table of values, or a list of NAME=VALUE and of names to pass through."""
    if isinstance(value, dict):
        return {
            name: str(item) if type(item) in (int, float) else item for name, item in value.items()
        }
    names = _strings(value)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return value
    entries = (entry.partition("=") for entry in names)
    return {name.strip(): text if equals else None for name, equals, text in entries}


def _valid_entries(suite: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in filter(is_pytest, suite):
        parse_entry(pattern)
    return suite


Word = BeforeValidator(_word)
Percent = Annotated[float, BeforeValidator(_percent)]
Text = Annotated[str, AfterValidator(_no_nul)]
VariableName = Annotated[Text, AfterValidator(_variable_name)]
Strings = Annotated[tuple[Text, ...], BeforeValidator(_strings)]
BlockOn = Annotated[tuple[Annotated[Cost, Word], ...], BeforeValidator(_strings)]


class _Table(BaseModel):
    """A TOML table whose keys use hyphens, and in which an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        alias_generator=lambda name: name.replace("_", "-"),
    )


class CostLimits(_Table):
    """One `[tool.drcompile.costs.NAME]` table: how large a rise must be to warn."""

    threshold: Percent | None = None
    floor: Annotated[float, Field(strict=True, ge=0)] | None = None


def _cost_tables(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {
        _word(name): _normalize_keys(table, str(name)) if isinstance(table, dict) else table
        for name, table in value.items()
    }


def _known_costs(tables: dict[str, CostLimits]) -> dict[str, CostLimits]:
    judged = {name: measure.cost for name, measure in MEASURES.items() if measure.cost}
    for name, limits in tables.items():
        measures = [each for each, cost in judged.items() if name in (each, cost)]
        if not measures:
            names = list(dict.fromkeys([*judged.values(), *judged]))
            hint = suggestion(name, names) or f" Choose from {', '.join(names)}."
            raise ValueError(f'"{name}" has no threshold or floor.{hint}'.removesuffix("."))
        if limits.floor is not None and name not in judged:
            raise ValueError(
                f"{name} has several measures. Set a floor for {' or '.join(measures)}"
            )
    return tables


Costs = Annotated[
    dict[str, CostLimits], BeforeValidator(_cost_tables), AfterValidator(_known_costs)
]


class BenchmarkSettings(_Table):
    """One `[tool.drcompile.benchmarks."PATTERN"]` table. Unset values are inherited."""

    threshold: Percent | None = None
    creep_budget: Percent | None = None
    unstable: bool | None = None
    block_on: BlockOn | None = None
    paths: Strings | None = None
    costs: Costs | None = None


class Rules(BaseModel, frozen=True):
    """The settings that apply to one benchmark."""

    threshold: float
    creep_budget: float = CREEP_BUDGET
    unstable: bool = False
    block_on: tuple[str, ...] = ()
    paths: tuple[str, ...] | None = None
    costs: dict[str, CostLimits] = {}
    """By measure."""


def _limits_by_measure(tables: Iterable[Mapping[str, CostLimits]]) -> dict[str, CostLimits]:
    """Merge `costs` settings. A later one wins, and within one a measure wins over its cost."""
    merged: dict[str, CostLimits] = {}
    for table in filter(None, tables):
        for name, measure in MEASURES.items():
            for limits in filter(None, (table.get(measure.cost or ""), table.get(name))):
                given = {key: value for key, value in limits if value is not None}
                merged[name] = merged.get(name, limits).model_copy(update=given)
    return merged


class Settings(_Table):
    """The `[tool.drcompile]` table. docs/reference.md describes each setting.

    The names and order of the fields feed a digest that is stored on GitHub, so keep them.
    """

    suite: Annotated[Strings, AfterValidator(_valid_entries)] = (BUILTIN,)
    helpers: Strings | None = None
    threshold: Percent = 1.0
    creep_budget: Percent = CREEP_BUDGET
    block_on: BlockOn = ()
    benchmarks: dict[str, BenchmarkSettings] = {}

    setup: Text | None = None
    reuse_build: bool = True
    python: Text | None = None
    env: Annotated[dict[VariableName, Text | None], BeforeValidator(_variables)] = {}
    """A value of None passes the variable through from the caller's environment."""
    overlay: Strings = ()
    timeout: Annotated[float, Field(gt=0, le=86400), BeforeValidator(_seconds)] = 600

    mode: Annotated[Literal["block", "report"], Word] = "block"
    mention: Annotated[str, BeforeValidator(_mention)] = "@bot"
    paths: Strings | None = None
    skip_branches: Strings = ()
    auto: bool = False
    author_can_ask: bool = False
    override_role: Annotated[Literal["write", "maintain", "admin"], Word] = "write"
    merge: Annotated[
        Literal["off", "squash", "merge", "rebase"], BeforeValidator(_merge_method)
    ] = "off"
    shards: Annotated[int, Field(strict=True, ge=1, le=256)] = 1
    """GitHub allows at most 256 jobs in a matrix."""
    runs_on: Annotated[Strings, Field(min_length=1)] = ("ubuntu-latest",)
    self_hosted_forks: bool = False
    count_all: bool = False
    costs: Costs = {}

    def rules(self, name: str) -> Rules:
        """Return one benchmark's settings. Every matching table applies, and a later one wins."""
        merged = {key: getattr(self, key) for key in _INHERITED}
        costs = [self.costs]
        for pattern, table in self.benchmarks.items():
            if matches(name, pattern):
                merged |= {key: value for key, value in table if value is not None}
                costs.append(table.costs or {})
        return Rules.model_validate(merged | {"costs": _limits_by_measure(costs)})

    def for_names(self, names: Collection[str]) -> "Settings":
        """Return a copy in which a pattern that is a benchmark's exact name is not a glob."""
        tables = {
            _escape_if_name(pattern, names): table for pattern, table in self.benchmarks.items()
        }
        return self.model_copy(update={"benchmarks": tables})

    def differences(self, other: "Settings") -> list[str]:
        """Return the names of the settings that differ."""
        # A later table wins, so their order is a setting too.
        ours, theirs = (
            dict(settings) | {"benchmarks": list(settings.benchmarks.items())}
            for settings in (self, other)
        )
        return [key.replace("_", "-") for key in ours if ours[key] != theirs[key]]


def matching(names: Collection[str], patterns: Iterable[str]) -> list[str]:
    """Return the names that the patterns select. An exact name, like `a[1]`, is not a glob."""
    globs = [_escape_if_name(pattern, names) for pattern in patterns]
    return [name for name in names if any(matches(name, glob) for glob in globs)]


def _escape_if_name(pattern: str, names: Collection[str]) -> str:
    return escape(pattern) if any(pattern in spellings(name) for name in names) else pattern


def check_patterns(patterns: Iterable[str], names: Iterable[str], where: str) -> None:
    """Refuse a pattern that matches no benchmark, since a typo would silently do nothing."""
    benchmarks = list(names)
    for pattern in patterns:
        if not any(matches(name, pattern) for name in benchmarks):
            raise UserError(
                f'{where} "{pattern}" matches no benchmark.{suggestion(pattern, benchmarks)} '
                "`drcompile list` lists them."
            )


def parse_settings(data: bytes, source: str = "pyproject.toml") -> Settings | None:
    """Read the settings from a TOML file. Returns None if it has no `[tool.drcompile]`."""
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
    if benchmarks := pyproject.table_at(table, "benchmarks"):
        table["benchmarks"] = {
            pattern: _normalize_keys(inner, source) if isinstance(inner, dict) else inner
            for pattern, inner in benchmarks.items()
        }
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        messages = (f"{source}: {_explain(problem)}" for problem in error.errors())
        raise UserError("\n".join(messages)) from None


def has_misplaced_role(text: str, table: Mapping[str, object]) -> bool:
    """Whether the file restricts `override-role` outside `table`, as under a misspelt header."""
    line = r"""(?im)^[ \t]*override[-_]role[ \t]*=[ \t]*["'](maintain|admin)"""
    return "override-role" not in table and bool(re.search(line, text))


def normalize_key(key: str) -> str:
    """Spell a setting's name as the manual does: `Block_On` becomes `block-on`."""
    return key.strip().lower().replace("_", "-")


def _settings_table(document: pyproject.Table, source: str) -> pyproject.Table | None:
    """Find `[tool.drcompile]`. A misspelt header is an error, or it would be silently ignored."""
    similar = {
        name: table
        for name, table in (pyproject.table_at(document, "tool") or {}).items()
        if re.sub(r"[^a-z]", "", name.lower()).startswith("drcomp")
    }
    tools = _normalize_keys(similar, source)
    if not tools:
        return None
    table = tools.get("drcompile")
    if table is None:
        raise UserError(f"{source} has [tool.{next(iter(tools))}]. Rename it to [tool.drcompile].")
    if not isinstance(table, dict):
        raise UserError(f"{source}: tool.drcompile must be a table. Write [tool.drcompile].")
    return _normalize_keys(table, source)


def _normalize_keys(table: pyproject.Table, source: str) -> pyproject.Table:
    normalized: pyproject.Table = {}
    for key, value in table.items():
        name = normalize_key(key)
        if name in normalized:
            raise UserError(f'{source} sets "{name}" twice, in two spellings. Keep one.')
        normalized[name] = value
    return normalized


def _explain(problem: ErrorDetails) -> str:
    """Reword one of Pydantic's errors in the terms of the TOML file."""
    keys = [str(part) for part in problem["loc"] if not isinstance(part, int) and part != "[key]"]
    inner = keys[0] == "benchmarks" and len(keys) > 2
    table = f'[tool.drcompile.benchmarks."{keys[1]}"]' if inner else "[tool.drcompile]"
    if problem["type"] == "extra_forbidden":
        model: type[_Table] = BenchmarkSettings if inner else Settings
        if keys[-3:-2] == ["costs"]:
            model, table = CostLimits, f"{table.removesuffix(']')}.costs.{keys[-2]}]"
        fields = model.model_fields
        names = [name.replace("_", "-") for name in fields]
        hint = suggestion(keys[-1], names) or f" It takes {', '.join(names)}."
        return f'{table} has no setting "{keys[-1]}".{hint}'
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    reason = re.sub(r"a valid tuple", "a list of strings", reason)
    reason = re.sub(r"a valid dictionary.*", "a table", reason)
    return f"{'.'.join(keys[2:] if inner else keys)} in {table}: {reason}."
