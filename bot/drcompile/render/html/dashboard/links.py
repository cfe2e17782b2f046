"""The URLs that the dashboard links to."""

import hashlib
import re
from urllib.parse import urlsplit

_SCP = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")


def web_address(remote: str) -> str | None:
    """Convert a git remote to the repository's web URL, dropping any token in it."""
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
    """Return the path of a benchmark's page.

    Paths are distinct even where file names ignore case, and never start with "_", which GitHub
    Pages would hide.
    """
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("_-")[:80]
    if not plain or plain != name:
        plain = f"{plain or 'plot'}.{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return f"plots/{plain}.html"
