"""The HTTP side: tokens, paging, faults, and git over HTTP."""

import base64
import json
import os
import re
import subprocess
import threading
import traceback
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.fake_github import graphql, payloads
from tests.support.fake_github.model import BOT, NAME, OWNER
from tests.support.fake_github.rest import ROUTES, Call, Redirect, Refusal, find_job

_REPO = f"/api/v3/repos/{OWNER}/{NAME}"
FAULTS = {
    "502": (502, {}, "<html>Bad Gateway</html>"),
    "429": (429, {"retry-after": "7"}, {"message": "Too Many Requests"}),
    "secondary limit": (403, {}, {"message": "You have exceeded a secondary rate limit."}),
    "hourly limit": (403, {"x-ratelimit-remaining": "0"}, {"message": "API rate limit exceeded"}),
}
LATE_FAULTS = ("502 after", "dropped after")
"""The request takes effect, and its answer is lost."""


@dataclass
class Trap:
    pattern: str
    effect: Any
    skip: int
    times: int


class Server(ThreadingHTTPServer):
    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), _Handler)
        graphql.schema()
        self.hub, self.lock = hub, threading.Lock()
        hub.url = f"http://127.0.0.1:{self.server_port}"
        self.tokens = {}
        self.page_size = 100
        self.serves_git = True
        self.requests = []
        self.traps = []
        self.problems = []
        """Breaches of GitHub's rules. Any fails the test."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def token(self, rights, login=BOT):
        token = f"ghs_fake{len(self.tokens)}"
        self.tokens[token] = (login, {"metadata": "read", **rights})
        return token

    def on(self, pattern, effect, skip=0, times=1):
        """At a request such as "POST /statuses/...", a fault by name, or a call to make first."""
        self.traps.append(Trap(pattern, effect, skip, times))

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.problems, "\n".join(self.problems)

    def spring(self, request):
        for trap in self.traps:
            if trap.times and re.search(trap.pattern, request):
                if trap.skip:
                    trap.skip -= 1
                    continue
                trap.times -= 1
                return trap.effect
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        server, url = self.server, urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if url.path.startswith(f"/{OWNER}/{NAME}.git/"):
            return self._git(url, data)
        if url.path.startswith("/storage/"):
            job = find_job(server.hub, url.path.rpartition("/")[2])
            return self._send(200, {}, job.log(payloads.stamp(job.started)))
        request = f"{self.command} {unquote(url.path).removeprefix(_REPO)}"
        server.requests.append(request)
        effect = server.spring(f"{request} {data.decode()}")
        if server.hub.budget is not None and url.path.startswith(_REPO):
            effect = effect if server.hub.budget else "hourly limit"
            server.hub.budget = max(server.hub.budget - 1, 0)
        try:
            if callable(effect):
                effect()
            elif effect in FAULTS:
                status, headers, body = FAULTS[effect]
                reset = {"x-ratelimit-reset": str(server.hub.now + 1800)}
                return self._send(status, headers | reset, body)
            with server.lock:
                answer = self._answer(url, json.loads(data) if data else None)
        except Refusal as refusal:
            errors = {"errors": refusal.errors} if refusal.errors else {}
            answer = (refusal.status, {}, {"message": refusal.message, **errors})
        except Exception:
            server.problems.append(f"{request}\n{traceback.format_exc()}")
            answer = (422, {}, {"message": "The fake objects"})
        if effect == "dropped after":
            self.close_connection = True
            return None
        return self._send(*(FAULTS["502"] if effect == "502 after" else answer))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def _answer(self, url, body):
        server, token = self.server, self.headers.get("Authorization", "").rpartition(" ")[2]
        if token not in server.tokens:
            raise Refusal(401, "Bad credentials")
        login, rights = server.tokens[token]
        call = Call(server.hub, login, dict(parse_qsl(url.query)), body)
        if url.path == "/api/graphql":
            return 200, {}, graphql.answer(call, rights, server.page_size)
        assert url.path.startswith(_REPO)
        assert self.headers["X-GitHub-Api-Version"] == "2022-11-28"
        for method, pattern, right, handler in ROUTES:
            found = pattern.fullmatch(unquote(url.path).removeprefix(_REPO))
            if found and method == self.command:
                level = rights.get(right(call, *found.groups()) if callable(right) else right)
                if level not in (("read", "write") if method == "GET" else ("write",)):
                    raise Refusal(403, "Resource not accessible by integration")
                result = handler(call, *found.groups())
                if isinstance(result, Redirect):
                    return 302, {"Location": server.hub.url + result.path}, None
                if method == "GET" and isinstance(result, list):
                    return self._page(url, call.query, result)
                return (204 if result is None else 201 if method == "POST" else 200), {}, result
        raise AssertionError("GitHub has no such route")

    def _page(self, url, query, items):
        size = min(int(query.get("per_page", 30)), self.server.page_size)
        page = int(query.get("page", 1))
        link = f"{self.server.hub.url}{url.path}?{urlencode(query | {'page': page + 1})}"
        headers = {"Link": f'<{link}>; rel="next"'} if page * size < len(items) else {}
        return 200, headers, items[(page - 1) * size : page * size]

    def _git(self, url, data):
        """The repository is private."""
        if not self.server.serves_git:
            return self._send(*FAULTS["502"])
        secret = base64.b64decode(self.headers.get("Authorization", "").rpartition(" ")[2]).decode()
        login, rights = self.server.tokens.get(secret.partition(":")[2], (None, {}))
        if "contents" not in rights:
            return self._send(401, {"WWW-Authenticate": "Basic"}, None)
        pushing = "git-receive-pack" in self.path
        if pushing and rights["contents"] != "write":
            return self._send(403, {}, "Write access to repository not granted.")
        effect = self.server.spring("git push") if pushing and self.command == "POST" else None
        if callable(effect):
            effect()
        elif effect in FAULTS:
            return self._send(*FAULTS[effect])
        hub = self.server.hub
        hub.origin.set_branches(hub.branches)
        variables = {
            "REMOTE_USER": login,
            "PROTECTED": " ".join(name for name, x in hub.rules.items() if login not in x.bypass),
            "PATH": os.environ["PATH"],
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROJECT_ROOT": str(self.server.hub.origin.path),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": url.path.partition(".git")[2],
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
        }
        done = subprocess.run(
            ["git", "http-backend"], input=data, env=variables, capture_output=True
        )
        if pushing:
            hub.note_push(hub.origin.branches(), login)
        if effect in LATE_FAULTS:
            return self._send(*FAULTS["502"])
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        return self._send(200, dict(line.split(": ") for line in head.decode().split("\r\n")), body)

    def _send(self, status, headers, body):
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), headers | {"Content-Type": "application/json"}
        data = body.encode() if isinstance(body, str) else body or b""
        hub = self.server.hub
        if hub.budget is not None and self.path.startswith(_REPO):
            headers = {"x-ratelimit-limit": 1000, "x-ratelimit-remaining": hub.budget} | headers
        self.send_response_only(status)
        self.send_header("Date", formatdate(hub.now, usegmt=True))
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
