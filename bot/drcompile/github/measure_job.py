"""The measure job: the one that runs a pull request's code, and so holds no credential."""

import base64
import re
from functools import partial
from pathlib import Path

import tenacity

from drcompile.config import Settings, parse_settings
from drcompile.errors import UserError
from drcompile.formats.measurements import Measurements
from drcompile.formats.plan import Plan
from drcompile.gate import paths
from drcompile.github import artifacts
from drcompile.github.runner import Runner
from drcompile.measure.comparison import Request, measure
from drcompile.measure.git import ask, git, read_file, try_resolve
from drcompile.measure.progress import Progress


def fetch(runner: Runner, plan: Plan, repo: Path) -> None:
    """A step of its own, so that the token is gone before any of that code runs."""
    repo.mkdir(parents=True, exist_ok=True)
    if not (repo / ".git").exists():
        git(repo, "init", "-q")
    _refuse_stored_credentials(repo)
    url = f"{runner.repository_url}.git"
    git(repo, "config", "remote.origin.url", url)
    secret = base64.b64encode(f"x-access-token:{runner.need('DRCOMPILE_TOKEN')}".encode()).decode()
    # Through the environment, which leaves it in no file and on no command line.
    header = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{url}.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
    }
    commits = dict.fromkeys((plan.head, plan.base, plan.target, plan.settings_commit))
    options = ("-q", "--depth=1", "--no-tags", "--no-recurse-submodules")
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(UserError),
        wait=tenacity.wait_exponential(),
        stop=tenacity.stop_after_attempt(4),
        reraise=True,
    )
    retrying(git, repo, "fetch", *options, "origin", *commits, variables=header)


def measure_job(
    runner: Runner, plan: Plan, shard: str, repo: Path, folder: Path, progress: Progress
) -> Measurements:
    """Whatever stops the measuring is written down too, so that the comment can say it."""
    number = shard_number(shard, plan)
    try:
        _refuse_stored_credentials(repo)
        settings = _trusted_settings(plan, repo)
        _refuse_fork_on_own_runner(runner, plan, settings)
        request = Request(
            repo,
            plan.base,
            plan.head,
            settings,
            target=plan.target,
            patterns=plan.patterns,
            wanted=partial(paths.wanted, settings),
            shard=number,
            shards=plan.shards,
        )
        part = measure(request, progress)
    except UserError as error:
        known = {"base": plan.base, "head": plan.head, "shard": number, "shards": plan.shards}
        part = Measurements.model_validate({**known, "error": str(error)})
    artifacts.write_part(folder, part, runner.attempt)
    return part


def shard_number(shard: str, plan: Plan) -> int:
    found = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", shard.strip() or "1/1")
    if not found or int(found[2]) != plan.shards or not 1 <= int(found[1]) <= plan.shards:
        raise UserError(
            f'The `shard` input is "{shard}", and the plan has {plan.shards}. Pass it '
            "`matrix.shard`, from the plan job's `matrix` output."
        )
    return int(found[1])


def _trusted_settings(plan: Plan, repo: Path) -> Settings:
    if try_resolve(repo, plan.settings_commit) is None:
        raise UserError(
            "The commits were not fetched. Give the measure job `contents: read`, and re-run it."
        )
    return (
        parse_settings(read_file(repo, plan.settings_commit, "pyproject.toml") or b"") or Settings()
    )


def _refuse_fork_on_own_runner(runner: Runner, plan: Plan, settings: Settings) -> None:
    if plan.fork and not runner.github_hosted and not settings.self_hosted_forks:
        raise UserError(
            "This is a fork's code, and the runner is self-hosted, so it was not run. If the "
            "runner is thrown away after each job, set `self-hosted-forks = true`."
        )


def _refuse_stored_credentials(repo: Path) -> None:
    if ask(repo, "config", "--local", "--includes", "--get-regexp", r"^http\..*extraheader$"):
        raise UserError(
            "The workspace holds a git credential, which the pull request's code could read. Give "
            "the measure job's checkout step `persist-credentials: false`."
        )
