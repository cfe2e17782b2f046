"""The part of the report comment that sorts the other checks. Names and logs are untrusted."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from drcompile.models.checks import Check, Failure, FailureKind, OtherChecks, Reason
from drcompile.models.stack import MergeRules
from drcompile.render.markdown.fit import longest_that_fits
from drcompile.render.markdown.syntax import code, escape, folded
from drcompile.text import counted

MAX_CHARACTERS = 16_000
_SECTIONS: dict[FailureKind, tuple[str, str]] = {
    "new": ("NEW FAILURE", "nothing shows that these are unrelated to this PR"),
    "broken_trunk": ("BROKEN TRUNK", "these fail in the same way without this PR"),
    "flaky": ("FLAKY", "these fail now and then"),
    "unstable": ("UNSTABLE", "these are quarantined"),
}
_REASONS: dict[Reason, str] = {
    "quarantined": "Quarantined by an issue",
    "passed_on_retry": "Passed on a retry",
    "fails_alike": "Fails alike on trunk",
    "fails_now_and_then": "Failed alike on trunk, and then passed there",
    "fails_differently": "Fails on trunk too, but with other errors",
    "not_compared": "Fails on trunk too, but no log shows that the errors are the same",
    "passes": "Passes on trunk",
    "did_not_run": "Has no result on trunk",
}
_GRANT = (
    "Give the plan and report jobs, or your GitHub App, `checks: read`, and at least read access "
    "to `actions`, `issues`, `pull-requests` and `statuses`. `drcompile init --update` adds them "
    "to the workflow."
)


def link(label: str, url: str) -> str:
    """Link Markdown to a URL that another app chose, or leave it as it is if that is no web URL."""
    if not re.fullmatch(r"https?://\S{1,300}", url):
        return label
    return f"[{label}]({quote(url, safe='%/:=&?#+,;@~', errors='replace')})"


def named(check: Check) -> str:
    return link(code(check.name, 120), check.url)


def cannot_read(what: str, read: OtherChecks | MergeRules) -> str:
    advice = _GRANT if read.lacks_permission else "Any command tries again."
    return f"Could not read {what}: {escape((read.unread or '').removesuffix('.'))}. {advice}"


def listed(failures: Sequence[Failure], most: int) -> str:
    """List the first few failures, each with its evidence."""
    rest = [f"- {len(failures) - most:,} more"] if len(failures) > most else []
    return "\n".join([*map(_item, failures[:most]), *rest])


def _item(failure: Failure) -> str:
    check = failure.check
    ended = check.conclusion.replace("_", " ")
    how = "" if ended in ("failure", "error") else f" ({escape(ended, 30)})"
    at = f" at {code(failure.commit[:7])}" if failure.commit else ""
    evidence = link(_REASONS[failure.reason].replace("trunk", f"trunk{at}"), failure.evidence_url)
    return f"- {named(check)}{how}: {evidence}." + (
        f"<br>{code(failure.error, 160)}" if failure.error else ""
    )


def section(others: OtherChecks) -> str:
    """Write what the other checks show. Empty if there are none."""
    if others.unread:
        return f"⚠️ {cannot_read('the other checks', others)}"
    rows = min(max(len(others.failures), len(others.pending)), 50)
    return longest_that_fits(lambda most: _section(others, most), len, rows, MAX_CHARACTERS) or ""


def _section(others: OtherChecks, most: int) -> str:
    if not others.checks:
        return ""
    passed = sum(check.state == "passed" for check in others.checks)
    parts = [f"### Other checks\n\n{passed:,} of {counted(len(others.checks), 'check')} passed."]
    for kind, (title, meaning) in _SECTIONS.items():
        if failures := [failure for failure in others.failures if failure.kind == kind]:
            items = listed(failures, most)
            parts.append(
                f"**{title}**: {meaning}\n\n{items}"
                if kind == "new"
                else folded(f"<b>{title}</b> ({len(failures):,}): {meaning}", [items])
            )
    if pending := others.pending:
        names = [f"- {named(check)}" for check in pending[:most]]
        names += [f"- {len(pending) - most:,} more"] * (len(pending) > most)
        parts.append(folded(f"{len(pending):,} pending", ["\n".join(names)]))
    return "\n\n".join(parts)
