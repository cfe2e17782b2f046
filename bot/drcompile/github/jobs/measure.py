"""The measure job. It runs the project's code, and so holds no credential."""

import contextlib
import re
from pathlib import Path

from drcompile.config import Settings, parse_settings
from drcompile.errors import UserError
from drcompile.git import lfs
from drcompile.git.checkout import git_path
from drcompile.git.run import git, git_or_none, read_file, try_resolve
from drcompile.github.actions import artifacts
from drcompile.github.actions.runner import Runner
from drcompile.github.api import git_remote
from drcompile.history.data_branch import REF as HISTORY
from drcompile.history.record import measure_record
from drcompile.history.store import Store
from drcompile.measure.compare import Request, measure
from drcompile.measure.progress import Progress
from drcompile.models.job_plan import HistoryPlan, HistoryShardResult, Plan
from drcompile.models.measurements import Measurements
from drcompile.text import storable

_DEFAULT_BRANCH_REF = "refs/drcompile/trunk"


def fetch(runner: Runner, plan: Plan | HistoryPlan, repo: Path) -> None:
    """Fetch the planned commits, in a step of its own so that the token is gone before they run."""
    repo.mkdir(parents=True, exist_ok=True)
    if not (repo / ".git").exists():
        git(repo, "init", "-q")
    _refuse_stored_credentials(repo)
    if isinstance(plan, Plan):
        commits = dict.fromkeys((plan.head, plan.base, plan.target, plan.settings_commit))
        git_remote.fetch(runner, repo, ["--depth=1"], list(commits))
        for commit in commits:
            lfs.download(repo, commit, git_remote.credential(runner))
        return
    # The whole default branch is fetched, since an anchor can be any of its commits. A self-hosted
    # runner's workspace may hold an earlier run's refs, and the shallow commits of pull requests.
    for ref in (_DEFAULT_BRANCH_REF, HISTORY):
        git(repo, "update-ref", "-d", ref)
    wanted = [
        f"{plan.commit}:{_DEFAULT_BRANCH_REF}",
        *([f"{plan.history}:{HISTORY}"] if plan.history else []),
    ]
    shallow = git_path(repo, "shallow").exists()
    git_remote.fetch(runner, repo, ["--unshallow"] if shallow else [], wanted)
    if shallow:
        git(repo, "prune")
    # A file whose content is missing for an older anchor stays a pointer on both sides.
    previous = try_resolve(repo, f"{plan.commit}^")
    with contextlib.suppress(UserError):  # The next step reports a record that it cannot read.
        tip = Store(repo).contents().summary.tip
        previous = tip.commit if tip else previous
    for commit in filter(None, (plan.commit, previous)):
        lfs.download(repo, commit, git_remote.credential(runner))


def measure_job(
    runner: Runner, plan: Plan, shard: str, repo: Path, folder: Path, progress: Progress
) -> Measurements:
    """Measure one shard of a pull request. An error is saved too, for the comment to show."""
    number = shard_number(shard, plan)
    try:
        _refuse_stored_credentials(repo)
        settings = _trusted_settings(plan.settings_commit, repo)
        _refuse_fork_on_own_runner(runner, plan, settings)
        request = Request(
            repo,
            plan.base,
            plan.head,
            settings,
            target=plan.target,
            patterns=plan.patterns,
            settings_from=plan.settings_commit,
            only_watched=True,
            shard=number,
            shards=plan.shards,
        )
        result = measure(request, progress)
    except UserError as error:
        result = artifacts.failed_measurements(plan, number, str(error))
    artifacts.write_shard_result(folder, result, runner.attempt)
    return result


def measure_history(
    runner: Runner, plan: HistoryPlan, shard: str, repo: Path, folder: Path, progress: Progress
) -> HistoryShardResult:
    """Measure one shard of a commit on the default branch, and save the result or the error."""
    number, record, error = shard_number(shard, plan), None, None
    selected: list[str] = []
    try:
        _refuse_stored_credentials(repo)
        settings = _trusted_settings(plan.commit, repo)
        record = measure_record(
            Store(repo),
            plan.commit,
            settings,
            progress,
            listed=selected.extend,
            shard=number,
            shards=plan.shards,
        )
        error = record.error if record else None
    except UserError as problem:
        error = storable(str(problem))
    result = HistoryShardResult(
        commit=plan.commit,
        shard=number,
        shards=plan.shards,
        selected=selected,
        record=record,
        error=error,
    )
    artifacts.write_shard_result(folder, result, runner.attempt)
    return result


def shard_number(shard: str, plan: Plan | HistoryPlan) -> int:
    """Parse the `shard` input, such as "2/4", and check it against the plan."""
    match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", shard.strip() or "1/1")
    if not match or int(match[2]) != plan.shards or not 1 <= int(match[1]) <= plan.shards:
        raise UserError(
            f'The `shard` input is "{shard}", and the plan has {plan.shards}. Pass it '
            "`matrix.shard`, from the plan job's `matrix` output."
        )
    return int(match[1])


def _trusted_settings(commit: str, repo: Path) -> Settings:
    if try_resolve(repo, commit) is None:
        raise UserError(
            "The commits were not fetched. Give the measure job `contents: read`, and re-run it."
        )
    return parse_settings(read_file(repo, commit, "pyproject.toml") or b"") or Settings()


def _refuse_fork_on_own_runner(runner: Runner, plan: Plan, settings: Settings) -> None:
    if plan.fork and not runner.github_hosted and not settings.self_hosted_forks:
        raise UserError(
            "This is a fork's code, and the runner is self-hosted, so it was not run. If the "
            "runner is thrown away after each job, set `self-hosted-forks = true`."
        )


def _refuse_stored_credentials(repo: Path) -> None:
    if git_or_none(
        repo, "config", "--local", "--includes", "--get-regexp", r"^http\..*extraheader$"
    ):
        raise UserError(
            "The workspace holds a git credential, which the pull request's code could read. Give "
            "the measure job's checkout step `persist-credentials: false`."
        )
