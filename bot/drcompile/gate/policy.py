"""The settings as the gate applies them, and who may do what."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from drcompile import pyproject
from drcompile.config import Settings, normalize_key
from drcompile.config_file import has_misplaced_role, parse_settings
from drcompile.errors import UserError

Mode = Literal["block", "report", "off"]
Role = Literal["none", "read", "triage", "write", "maintain", "admin"]

ROLES: tuple[Role, ...] = ("none", "read", "triage", "write", "maintain", "admin")
_MODES: dict[str, Mode] = {"block": "block", "report": "report"}
_MODES |= dict.fromkeys(("off", "false", "0", "no", "none", "disable", "disabled"), "off")
# These cannot change a verdict. A change to any other setting discards earlier results.
_GATE_ONLY = {
    "mode",
    "mention",
    "skip_branches",
    "auto",
    "author_can_ask",
    "override_role",
    "merge",
    "other_checks",
    "shards",
    "self_hosted_forks",
    "creep_budget",
}


@dataclass(frozen=True)
class Policy:
    """The default branch's settings, combined with the repository variable DRCOMPILE_MODE."""

    settings: Settings
    mode: Mode
    problem: str | None = None
    """The error in the settings, if any. Nothing is measured until it is fixed."""
    variable: str = ""
    """The repository variable DRCOMPILE_MODE, as it was typed."""

    @property
    def forced_mode(self) -> Mode | None:
        """The mode that the variable sets, if any."""
        return _MODES.get(_normalize_mode(self.variable))

    @property
    def digest(self) -> str:
        """A hash of the settings that can change a verdict."""
        return settings_digest(self.settings)

    @property
    def fingerprint(self) -> str:
        """A hash of everything that can change a status or its text, except the mode."""
        settings = self.settings
        parts = [self.digest, self.problem, settings.mention, settings.override_role]
        text = json.dumps([*parts, *settings.skip_branches])
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def rechecks_overrides(self) -> bool:
        """Whether to check that the author of an existing override still has the required role.

        Every override had write access, so only a higher role needs the check. Broken settings
        skip it, so that a typo revokes no override.
        """
        return self.settings.override_role != "write" and not self.problem

    def may_ask(self, role: Role, is_author: bool) -> bool:
        """Whether this user may request a run."""
        return at_least(role, "write") or (is_author and self.settings.author_can_ask)

    def may_override(self, role: Role) -> bool:
        """Whether this role may override a blocking result."""
        return at_least(role, self.settings.override_role)


def at_least(role: Role, needed: Role) -> bool:
    """Whether `role` is the needed one or higher."""
    return ROLES.index(role) >= ROLES.index(needed)


def settings_digest(settings: Settings) -> str:
    """Hash the settings that can change a verdict. The hash is stored on GitHub with each run.

    Defaults are left out, so that a release that adds a setting keeps earlier results valid.
    """
    budget_only = {
        pattern: True if table.model_fields_set == {"creep_budget"} else {"creep_budget"}
        for pattern, table in settings.benchmarks.items()
    }
    left_out: dict[str, Any] = dict.fromkeys(_GATE_ONLY, True)
    left_out["benchmarks"] = all(whole is True for whole in budget_only.values()) or budget_only
    text = settings.model_dump_json(exclude=left_out, exclude_defaults=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def read_policy(data: bytes | None, variable: str, directory: str = "") -> Policy:
    """Build the policy from pyproject.toml, if there is one, and the variable DRCOMPILE_MODE."""
    problem = None
    try:
        settings = parse_settings(data or b"", directory=directory) or Settings(directory=directory)
    except UserError as error:
        settings, problem = _fallback_settings(pyproject.to_text(data or b"")), str(error)
        settings = settings.model_copy(update={"directory": directory})
    word = _normalize_mode(variable)
    if word and word not in _MODES:
        problem = f'The variable DRCOMPILE_MODE is "{word[:20]}". Set it to block, report or off.'
    return Policy(settings, _MODES.get(word, settings.mode), problem, variable)


def _normalize_mode(variable: str) -> str:
    return variable.strip().strip("\"'").lower()


def _fallback_settings(text: str) -> Settings:
    """Keep the valid settings of a broken file, so that a typo does not end report mode.

    Overriding needs the admin role, unless the file clearly shows that a lower one was meant.
    """
    table = _settings_table(text)
    role_in_doubt = table is None
    if table is None and (line := re.search(r"(?m)^[ \t]*mention[ \t]*=.*$", text)):
        # The workflow only runs for comments with this mention, so the default would not work.
        table = _settings_table(f"[tool.drcompile]\n{line[0]}")
    valid: dict[str, object] = {}
    for key, value in (table or {}).items():
        entry = {normalize_key(key): value}
        try:
            Settings.model_validate(entry)
        except ValidationError as error:
            role_in_doubt |= any(map(_may_be_the_role, error.errors()))
        else:
            role_in_doubt |= "override-role" in entry.keys() & valid.keys()
            valid |= entry
    role_in_doubt |= has_misplaced_role(text, valid)
    return Settings.model_validate(valid | ({"override-role": "admin"} if role_in_doubt else {}))


def _settings_table(text: str) -> pyproject.Table | None:
    return pyproject.table_at(pyproject.parse_or_none(text), "tool", "drcompile")


def _may_be_the_role(problem: ErrorDetails) -> bool:
    """Whether this error may hide an `override-role` that is invalid, misspelt or misplaced."""
    if problem["type"] != "extra_forbidden":
        return problem["loc"][0] == "override-role"
    value = problem["input"]
    return isinstance(value, dict) or bool(re.fullmatch(r"[\['\s]*[A-Za-z]+[\]'\s]*", str(value)))
