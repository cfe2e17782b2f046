"""The GitHub client, and the rules for which failed requests are retried.

PyGithub makes the requests that it has models for. httpx makes the other REST requests, and all
GraphQL requests.
"""

import contextlib
import functools
import itertools
import json
import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import requests
import tenacity
from github import Auth, Github, GithubException

from drcompile.errors import UserError
from drcompile.github.actions.runner import Runner, log

logger = logging.getLogger(__name__)

T = TypeVar("T")

API_VERSION = "2022-11-28"
TRIES = 8
_PAGE_SIZE = 100
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": API_VERSION}
# The hourly rate limit is the longest wait that GitHub asks for. The jobs time out after it.
_MAX_RETRY_SECONDS = 65 * 60
_GRAPHQL_ERRORS = {"FORBIDDEN": 403, "NOT_FOUND": 404}
_ssl_context = functools.cache(httpx.create_ssl_context)


class PermanentError(UserError):
    """GitHub refused a request, and trying again would not help."""

    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason
        advice = (
            "Check the action's `token`, and the job's `permissions` against what "
            "`drcompile init` writes."
            if self.lacks_permission
            else "Fix that, and re-run the job."
        )
        super().__init__(f"GitHub refused a request ({status}: {reason}). {advice}")

    @property
    def lacks_permission(self) -> bool:
        """Whether the token is at fault. A 403 has other causes too, which only its text shows."""
        about_rights = re.search("not accessible|permission", self.reason, re.IGNORECASE)
        return self.status in (401, 404) or (self.status == 403 and about_rights is not None)


class TransientError(Exception):
    """A failure that may not recur. If the request was a write, it may still have taken effect."""

    def __init__(self, summary: str, wait: float | None = None, reason: str = "") -> None:
        super().__init__(summary)
        self.wait, self.reason = wait, reason


class GitHubClient:
    """One job's connection to one repository."""

    def __init__(
        self,
        runner: Runner,
        sleep: Callable[[float], None] = time.sleep,
        timeout: float = 30,
    ) -> None:
        self.runner = runner
        self._token = runner.need("DRCOMPILE_TOKEN")
        self._graphql_url = runner.need("GITHUB_GRAPHQL_URL")
        api_url = runner.need("GITHUB_API_URL").rstrip("/")
        self._repo_url = f"{api_url}/repos/{runner.repository}"
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=timeout,
            verify=_ssl_context(),
            event_hooks={"response": [_log_response]},
        )
        _log_pygithub_requests()
        self.sleep = sleep
        # PyGithub's own retry repeats a POST that took effect, so it is off.
        self._github = Github(
            auth=Auth.Token(self._token),
            base_url=api_url,
            timeout=timeout,  # type: ignore[arg-type]
            retry=None,
            per_page=_PAGE_SIZE,
            lazy=True,
            api_version=API_VERSION,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self.last_status_ids: dict[str, int] = {}
        """The id of the last status that this job has set on each commit."""
        self.name = runner.repository
        self.owner = self.name.partition("/")[0]
        self.repo = self._github.get_repo(self.name)

    def close(self) -> None:
        self._github.close()
        self._http.close()

    def spare_requests(self, reserve: float) -> float:
        """Return how many REST requests are left, keeping back a share of the hourly limit."""
        if self.repo.requester.rate_limiting[1] < 0:
            self.retry(self.repo.complete)  # Only a REST answer carries the figures.
        remaining, limit = self.repo.requester.rate_limiting
        return math.inf if limit < 0 else remaining - limit * reserve

    def retry(self, action: Callable[[], T]) -> T:
        """Call `action`, and call it again after a transient error.

        It must be safe to repeat: a read, or a write that first checks whether it is still needed.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            wait=_wait,
            stop=tenacity.stop_after_attempt(TRIES)
            | tenacity.stop_before_delay(_MAX_RETRY_SECONDS),
            sleep=self.sleep,
            before_sleep=_log_retry,
            reraise=True,
        )
        try:
            return retrying.wraps(translate_errors()(action))()
        except TransientError as error:
            raise UserError(
                f"GitHub keeps failing ({error}). Re-run this job once it has recovered."
            ) from None

    def find(self, action: Callable[[], T]) -> T | None:
        """Like `retry`, but return None for a 404."""
        try:
            return self.retry(action)
        except PermanentError as error:
            if error.status != 404:
                raise
            return None

    def get(self, path: str, **params: int) -> Any:
        """Return the JSON at a REST path under the repository. Makes one try."""
        return self._get(path, params).json()

    def get_all(self, path: str) -> Iterator[Any]:
        """Yield the items of a paged REST list. Makes one try for each page."""
        for page in itertools.count(1):
            response = self._get(path, {"per_page": _PAGE_SIZE, "page": page})
            yield from response.json()
            if "next" not in response.links:
                return

    def download(self, path: str, max_bytes: int) -> bytes | None:
        """Return the file at a REST path, or None if it is too large or gone. Makes one try."""
        url, data = f"{self._repo_url}/{path}", bytearray()
        # GitHub redirects to its storage, and httpx sends no token to another host.
        with self._http.stream("GET", url, headers=_HEADERS, follow_redirects=True) as response:
            if response.status_code == 410:
                return None
            if response.status_code != 200:
                response.read()
                _raise_for_status(response)
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > max_bytes:
                    return None
        return bytes(data)

    def _get(self, path: str, params: Mapping[str, int]) -> httpx.Response:
        response = self._http.get(
            f"{self._repo_url}/{path}",
            params=params,
            headers=_HEADERS,
            follow_redirects=True,  # A renamed repository answers with a redirect.
        )
        # Both libraries draw on one rate limit, and PyGithub holds the newest figures for it.
        with contextlib.suppress(KeyError, ValueError):
            self.repo.requester.rate_limiting = (
                int(response.headers["x-ratelimit-remaining"]),
                int(response.headers["x-ratelimit-limit"]),
            )
        _raise_for_status(response)
        return response

    def graphql(self, query: str, **variables: object) -> Any:
        """Return the data of a GraphQL query or mutation. Makes one try."""
        response = self._http.post(self._graphql_url, json={"query": query, "variables": variables})
        _raise_for_status(response)
        body = response.json()
        for error in body.get("errors") or ():
            kind = error.get("type", "")
            status = 429 if kind.startswith("RATE_LIMIT") else _GRAPHQL_ERRORS.get(kind, 422)
            # A query that runs out of time is answered with 200, and these words.
            status = 502 if error["message"].startswith("Something went wrong") else status
            raise _error_for(status, response.headers, error["message"])
        return body["data"]

    def query(self, query: str, **variables: object) -> Any:
        """Return the data of a GraphQL query about this repository, retrying if need be."""
        owner, name = self.name.split("/")
        return self.retry(lambda: self.graphql(query, owner=owner, name=name, **variables))

    @property
    def is_app(self) -> bool:
        """Whether the token is an app's, as a workflow's own is."""
        return self._token.startswith("ghs_")


@contextlib.contextmanager
def translate_errors() -> Iterator[None]:
    """Turn what the libraries raise into `TransientError` or `PermanentError`."""
    try:
        yield
    except GithubException as error:
        raise _error_for(error.status, error.headers or {}, _reason_of(error.data)) from None
    except (requests.RequestException, httpx.HTTPError, json.JSONDecodeError) as error:
        raise TransientError(type(error).__name__) from None


def _raise_for_status(response: httpx.Response) -> None:
    if response.status_code != 200:
        is_json = "json" in response.headers.get("content-type", "")
        reason = _reason_of(response.json()) if is_json else response.text[:200]
        raise _error_for(response.status_code, response.headers, reason)


def _reason_of(body: object) -> str:
    """Return GitHub's reason for a refusal. A 422 has the useful part in `errors`."""
    if not isinstance(body, dict):
        return "no reason given"
    errors = body.get("errors") or []
    details = "; ".join(map(_detail, errors if isinstance(errors, list) else [errors]))
    return ": ".join(filter(None, [body.get("message"), details]))[:1000] or "no reason given"


def _detail(error: object) -> str:
    if not isinstance(error, dict):
        return str(error)
    parts = (str(error[key]) for key in ("resource", "field", "code") if key in error)
    return str(error.get("message") or " ".join(parts))


def _error_for(status: int, headers: Mapping[str, str], reason: str) -> Exception:
    exhausted = headers.get("x-ratelimit-remaining") == "0"
    after = headers.get("retry-after", "")
    if status == 429 or (status == 403 and (exhausted or after or "rate limit" in reason.lower())):
        if after.isdecimal():
            return TransientError("rate limit", int(after))
        reset = headers.get("x-ratelimit-reset", "")
        has_reset = exhausted and reset.isdecimal()
        return TransientError(
            "rate limit", max(int(reset) - _now(headers), 0) + 1 if has_reset else 60
        )
    if status >= 500 or status == 408:
        return TransientError(f"HTTP {status}", reason=reason)
    return PermanentError(status, reason)


def _now(headers: Mapping[str, str]) -> float:
    """Return the time by GitHub's clock, which is the one that resets the rate limit."""
    try:
        return parsedate_to_datetime(headers.get("date", "")).timestamp()
    except ValueError:
        return time.time()


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, TransientError) and error.wait is not None:
        return error.wait
    return tenacity.wait_exponential_jitter(max=60)(state)


def _log_retry(state: tenacity.RetryCallState) -> None:
    error = state.outcome.exception() if state.outcome else None
    log(f"GitHub failed ({error}). Trying again in {state.upcoming_sleep:.0f} s.")


def _log_response(response: httpx.Response) -> None:
    request = response.request
    # The query of a link to GitHub's storage is a credential.
    path = request.url.raw_path.decode() if "authorization" in request.headers else request.url.path
    logger.debug("%s %s %d", request.method, path, response.status_code)


def _log_pygithub_requests() -> None:
    """Copy urllib3's line for each request to our log. PyGithub's own log has the headers too."""
    if logger.isEnabledFor(logging.DEBUG):
        connections = logging.getLogger("urllib3.connectionpool")
        connections.setLevel(logging.DEBUG)
        connections.addFilter(_relog)


def _relog(record: logging.LogRecord) -> bool:
    logger.debug("%s", record.getMessage())
    return False
