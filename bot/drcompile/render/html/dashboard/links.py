"""Where the dashboard's links lead."""

import hashlib
import re
from urllib.parse import urlsplit

_SCP = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")


def web_address(remote: str) -> str | None:
    """A repository's page, from its address for git. A token in that must not be published."""
    short = _SCP.fullmatch(remote.strip())
    try:
        parts = urlsplit(f"ssh://{short[1]}/{short[2]}" if short else remote.strip())
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    path = parts.path.strip("/").removesuffix(".git")
    if not re.fullmatch(r"[\w.-]+", host) or not re.fullmatch(r"[\w.~-]+(/[\w.~-]+)+", path):
        return None
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{host}{f':{port}' if port else ''}/{path}"
    if parts.scheme in ("ssh", "git", "git+ssh"):
        return f"https://{host.removeprefix('ssh.')}/{path}"
    return None


def plot_path(name: str) -> str:
    """Distinct even where file names ignore case. Pages hides a name that starts with "_"."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("_-")[:80]
    if not plain or plain != name:
        plain = f"{plain or 'plot'}.{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return f"plots/{plain}.html"
