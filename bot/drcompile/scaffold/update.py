"""Brings a workflow that an earlier `init` wrote up to date, around the user's edits.

A template that has changed names its version in a comment, and the one that it replaced is kept in
`workflows/earlier/`. That is the base of a three-way merge.
"""

import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from drcompile.errors import UserError
from drcompile.scaffold.detect import DetectedProject
from drcompile.scaffold.merge import merge
from drcompile.scaffold.write import UNPINNED_NOTE, is_pinned, workflow

_VERSION = re.compile(r"^# drcompile template ([1-9]\d{0,5})\b.*\n", re.MULTILINE)
_STEP = re.compile(r"^[ \t]*- ", re.MULTILINE)
_JOB_INPUT = re.compile(r"""\bjob: *["']?(plan|measure|report|record)\b""")
_USES = re.compile(r"""^[ \t]*uses: *["']?([^\s"']+)""", re.MULTILINE)
_DIRECTORY = re.compile(r"""^[ \t]*directory: *["']?([^"'\r\n]*)""", re.MULTILINE)
_LISTED = re.compile(r'^      - ("(?:[^"\\\x00-\x1f]|\\["\\]|\\u[0-9a-f]{4})*")\r?$', re.MULTILINE)
_BOM = "\ufeff"


@dataclass(frozen=True)
class Template:
    """A workflow's template, with the values to fill it in."""

    name: str
    mention: str
    project: DetectedProject
    each_push: bool = False

    def render(self, action: str, version: int | None = None) -> str:
        """Fill in that earlier version, or by default the present one."""
        name = f"earlier/{version}/{self.name}" if version else self.name
        return workflow(name, action, self.mention, self.project, each_push=self.each_push)


@dataclass(frozen=True)
class Conflict:
    """The user has edited a line that the template changes too."""

    diff: str
    """The template's changes, to make by hand."""


def updated(text: str, template: Template) -> str | Conflict:
    """Apply what has changed in the template since `text` was written from it."""
    action = next(iter(actions_in(text)), "OWNER/REPO@REF")
    bom, text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
    listed, found = _other_workflows(text), template.project.other_workflows
    if found is not None:  # The user may have added one that could not be detected.
        names = tuple(dict.fromkeys([*(listed or ()), *found]))
        template = replace(template, project=replace(template.project, other_workflows=names))
    new = template.render(action)
    version, newest = _version(text), _version(new)
    if version > newest:
        raise UserError(
            f"{template.name} is from template {version}, and this Dr. Compile has only {newest}. "
            "Upgrade it, and run this again."
        )
    named = _DIRECTORY.search(text)
    project = replace(template.project, directory=named[1] if named else "")
    project = replace(project, other_workflows=listed)
    old = replace(template, project=project, each_push=False).render(
        action, version if version < newest else None
    )
    if old == new:
        return bom + text
    # The version stays out of the merge, where it would clash with a header of the user's.
    merged = merge(*(_VERSION.sub("", each, count=1) for each in (text, old, new)))
    if merged is None:
        lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2)
        return Conflict("\n".join(list(lines)[2:]))
    header = _VERSION.match(new)
    ending = "\r\n" if merged.partition("\n")[0].endswith("\r") else "\n"
    return bom + (header[0].replace("\n", ending) if header else "") + merged


def _other_workflows(text: str) -> tuple[str, ...] | None:
    """Read back `other_workflows`, each of which is on a line of its own."""
    if not re.search(r"^ *check_suite:", text, re.MULTILINE):
        return None
    return tuple(map(json.loads, _LISTED.findall(text)))


def actions_in(text: str) -> list[str]:
    """Return what the steps that call Dr. Compile have after `uses`."""
    steps = (step for step in _STEP.split(text) if _JOB_INPUT.search(step))
    return list(dict.fromkeys(uses[1] for step in steps if (uses := _USES.search(step))))


def with_action(text: str, old_actions: Iterable[str], action: str) -> str:
    """Make the steps that use one of `old_actions` use `action`. Users' comments stay."""
    for old in set(old_actions) - {action}:
        uses = rf"""(uses: *(["']?)){re.escape(old)}\2(?: {re.escape(UNPINNED_NOTE)})?(?=\s|$)"""
        note = "" if is_pinned(action) else f" {UNPINNED_NOTE}"
        text = re.sub(uses, rf"\g<1>{action}\2{note}", text)
    return text


def _version(text: str) -> int:
    named = _VERSION.search(text)
    return int(named[1]) if named else 1
