"""The `[tool.drcompile]` table: its settings, and what they mean for a benchmark."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from drcompile import pyproject
from drcompile.config_values import (
    BlockOn,
    Directory,
    Labels,
    Mention,
    MergeMethod,
    Percent,
    Seconds,
    Strings,
    SuiteEntries,
    Text,
    Variables,
    Word,
    word,
)
from drcompile.errors import UserError, suggestion
from drcompile.globs import from_root
from drcompile.models.costs import MEASURES
from drcompile.name_patterns import escape_if_name
from drcompile.pytest_entry import entry_from_root, is_pytest
from drcompile.worker.collect.names import matches as matches

BUILTIN = "builtin"
CREEP_BUDGET = 5.0
MAX_JOBS = 256
"""GitHub allows no more in a matrix."""
_INHERITED = ("threshold", "creep_budget", "block_on", "paths")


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
        word(name): normalize_keys(table, str(name)) if isinstance(table, dict) else table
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


class EnvironmentSettings(_Table):
    """One `[tool.drcompile.environments.NAME]` table. Unset values are inherited."""

    directory: Directory = ""
    python: Text | None = None
    setup: Text | None = None
    env: Variables = {}
    suite: SuiteEntries | None = None
    helpers: Strings | None = None
    paths: Strings | None = None
    runs_on: Labels | None = None
    unstable: bool = False


def _environment_names(tables: dict[str, EnvironmentSettings]) -> object:
    for name in tables:
        if not re.fullmatch(r"\w[\w.-]{0,39}", name, re.ASCII):
            raise ValueError(
                f"{name[:50]!r} cannot name an environment. Use up to 40 letters, digits, "
                "dots and hyphens"
            )
    if len({name.lower() for name in tables}) < len(tables):
        raise ValueError("two names differ only in case, which patterns ignore. Rename one")
    return tables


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

    suite: SuiteEntries = (BUILTIN,)
    helpers: Strings | None = None
    threshold: Percent = 1.0
    creep_budget: Percent = CREEP_BUDGET
    block_on: BlockOn = ()
    benchmarks: dict[str, BenchmarkSettings] = {}

    setup: Text | None = None
    reuse_build: bool = True
    python: Text | None = None
    env: Variables = {}
    """A value of None passes the variable through from the caller's environment."""
    overlay: Strings = ()
    timeout: Seconds = 600

    mode: Annotated[Literal["block", "report"], Word] = "block"
    mention: Mention = "@bot"
    paths: Strings | None = None
    skip_branches: Strings = ()
    auto: bool = False
    author_can_ask: bool = False
    override_role: Annotated[Literal["write", "maintain", "admin"], Word] = "write"
    merge: MergeMethod = "off"
    shards: Annotated[int, Field(strict=True, ge=1, le=MAX_JOBS)] = 1
    runs_on: Labels = ("ubuntu-latest",)
    self_hosted_forks: bool = False
    count_all: bool = False
    costs: Costs = {}
    environments: Annotated[dict[str, EnvironmentSettings], AfterValidator(_environment_names)] = {}
    other_checks: bool = False

    directory: str = ""
    """The folder of the settings file or, in the result of `of`, of the project. Never typed."""
    environment: str = ""
    """In the result of `of`, the environment's name. Never typed."""

    @property
    def file(self) -> str:
        """Where the settings are in the repository. It does not apply to the result of `of`."""
        return settings_file(self.directory)

    @property
    def environment_names(self) -> list[str]:
        """A project without environments has one, whose name is empty."""
        return list(self.environments) or [""]

    @property
    def jobs(self) -> int:
        """How many measure jobs a run has."""
        return self.shards * len(self.environment_names)

    def of(self, environment: str = "") -> "Settings":
        """Return the settings of one environment, with every path from the repository's root."""
        own = self.environments[environment] if self.environments else EnvironmentSettings()
        replacing = ("python", "setup", "suite", "helpers", "paths", "runs_on")
        update = {key: value for key, value in own if key in replacing and value is not None}
        directory = from_root(self.directory, own.directory)
        update |= {"env": self.env | own.env, "directory": directory, "environment": environment}
        settings = self.model_copy(update=update)
        tables = {
            # These tables span the environments, so their paths start at the settings file.
            pattern: table.model_copy(update={"paths": _from_root(self.directory, table.paths)})
            if self.directory and table.paths
            else table
            for pattern, table in self.benchmarks.items()
            if self.environment_of(pattern) in ("", environment)
        }
        return settings.model_copy(update={"benchmarks": tables, **_paths_from_root(settings)})

    def each(self) -> list["Settings"]:
        """Return the result of `of` for every environment."""
        return [self.of(name) for name in self.environment_names]

    @property
    def prefix(self) -> str:
        """In the result of `of`, what the name of each benchmark starts with."""
        return f"{self.environment}/" if self.environment else ""

    def environment_of(self, name: str) -> str:
        """Return the environment that a benchmark's name or a pattern starts with, if any."""
        start, slash, _ = name.strip().lower().partition("/")
        return next((each for each in self.environments if slash and each.lower() == start), "")

    def may_match(self, patterns: Collection[str]) -> bool:
        """In the result of `of`, whether `-k` patterns could select any of its benchmarks."""
        return not patterns or any(
            self.environment_of(x) in ("", self.environment) for x in patterns
        )

    def is_quarantined(self, environment: str) -> bool:
        return environment in self.environments and self.environments[environment].unstable

    def rules(self, name: str) -> Rules:
        """Return one benchmark's settings. Every matching table applies, and a later one wins."""
        merged = {key: getattr(self, key) for key in _INHERITED}
        merged["unstable"] = self.is_quarantined(self.environment_of(name))
        costs = [self.costs]
        for pattern, table in self.benchmarks.items():
            if matches(name, pattern, self.environments):
                merged |= {key: value for key, value in table if value is not None}
                costs.append(table.costs or {})
        return Rules.model_validate(merged | {"costs": _limits_by_measure(costs)})

    def for_names(self, names: Collection[str]) -> "Settings":
        """Return a copy in which a pattern that is a benchmark's exact name is not a glob."""
        tables = {
            escape_if_name(pattern, names, self.environments): table
            for pattern, table in self.benchmarks.items()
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


def _paths_from_root(settings: Settings) -> dict[str, object]:
    """Rewrite the settings whose paths start at the project's folder."""

    def entry(pattern: str) -> str:
        if is_pytest(pattern):
            return entry_from_root(directory, pattern)
        return pattern if is_builtin(pattern) else from_root(directory, pattern)

    if not (directory := settings.directory):
        return {}
    return {
        "suite": tuple(map(entry, settings.suite)),
        "helpers": _from_root(directory, settings.helpers),
        "paths": _from_root(directory, settings.paths),
    }


def _from_root(directory: str, globs: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return globs and tuple(
        "!" * each.startswith("!") + from_root(directory, each.removeprefix("!")) for each in globs
    )


def is_builtin(pattern: str) -> bool:
    """Whether an entry of `suite` asks for a built-in suite, even one that does not exist."""
    return pattern.lower().partition(":")[0] == BUILTIN


def settings_file(directory: str) -> str:
    """The path of the pyproject.toml in this folder of the repository."""
    return from_root(directory, "pyproject.toml")


def normalize_key(key: str) -> str:
    """Spell a setting's name as the manual does: `Block_On` becomes `block-on`."""
    return key.strip().lower().replace("_", "-")


def normalize_keys(table: pyproject.Table, source: str) -> pyproject.Table:
    """Apply `normalize_key` to a table. `source` names it in an error."""
    normalized: pyproject.Table = {}
    for key, value in table.items():
        name = normalize_key(key)
        if name in normalized:
            raise UserError(f'{source} sets "{name}" twice, in two spellings. Keep one.')
        normalized[name] = value
    return normalized
