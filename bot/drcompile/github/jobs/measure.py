"""The measure job. It runs the project's code, and so holds no credential."""

import contextlib
import re
from pathlib import Path

from drcompile.config import Settings, settings_file
from drcompile.errors import UserError
from drcompile.git import lfs
from drcompile.git.checkout import git_path
from drcompile.git.run import git, git_or_none, try_resolve
from drcompile.git.settings_files import files_with_settings, settings_at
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
from drcompile.text import some, storable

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
    job = plan.jobs[number := job_number(shard, plan)]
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
            settings_from=plan.settings_commit,
            only_watched=True,
            environment=job.environment,
            shard=job.shard,
            shards=plan.shards,
        )
        result = measure(request, progress)
    except UserError as error:
        result = artifacts.failed_measurements(plan, job, str(error))
    artifacts.write_shard_result(folder, number, result, runner.attempt)
    return result


def measure_history(
    runner: Runner, plan: HistoryPlan, shard: str, repo: Path, folder: Path, progress: Progress
) -> HistoryShardResult:
    """Measure one shard of a commit on the default branch, and save the result or the error."""
    number, record, error = job_number(shard, plan), None, None
    job = plan.jobs[number]
    selected: list[str] = []
    try:
        _refuse_stored_credentials(repo)
        settings = _trusted_settings(plan, repo)
        record = measure_record(
            Store(repo),
            plan.commit,
            settings,
            progress,
            listed=selected.extend,
            environment=job.environment,
            shard=job.shard,
            shards=plan.shards,
        )
        error = record.error if record else None
    except UserError as problem:
        error = storable(str(problem))
    result = HistoryShardResult(
        commit=plan.commit,
        environment=job.environment,
        shard=job.shard,
        shards=plan.shards,
        selected=selected,
        record=record,
        error=error,
    )
    artifacts.write_shard_result(folder, number, result, runner.attempt)
    return result


def job_number(shard: str, plan: Plan | HistoryPlan) -> int:
    """Parse the `shard` input, such as "2/4", and check it against the plan."""
    match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", shard.strip() or "1/1")
    if not match or int(match[2]) != len(plan.jobs) or int(match[1]) not in plan.jobs:
        raise UserError(
            f'The `shard` input is "{shard}", and the plan has {len(plan.jobs)}. Pass it '
            "`matrix.shard`, from the plan job's `matrix` output."
        )
    return int(match[1])


def python_to_install(plan: Plan | HistoryPlan, shard: str, repo: Path) -> str | None:
    """Return the version that the job's environment asks for. The workflow installs only one."""
    environment = plan.jobs[job_number(shard, plan)].environment
    python = environment and (_trusted_settings(plan, repo).of(environment).python or "").strip()
    return python if re.fullmatch(r"3\.[0-9]+t?", python) else None


def is_quarantined(plan: Plan | HistoryPlan, shard: str, repo: Path) -> bool:
    """Whether the job's environment is marked unstable."""
    environment = plan.jobs[job_number(shard, plan)].environment
    return bool(environment) and _trusted_settings(plan, repo).is_quarantined(environment)


def _trusted_settings(plan: Plan | HistoryPlan, repo: Path) -> Settings:
    commit = plan.settings_commit if isinstance(plan, Plan) else plan.commit
    if try_resolve(repo, commit) is None:
        raise UserError(
            "The commits were not fetched. Give the measure job `contents: read`, and re-run it."
        )
    if settings := settings_at(repo, commit, plan.directory):
        return settings
    if (files := files_with_settings(repo, commit)) or plan.directory:
        found = f" There are some in {some(files)}." if files else ""
        raise UserError(
            f"{settings_file(plan.directory)} has no [tool.drcompile] settings.{found} Set the "
            "action's input `directory` to their folder, in every job but measure."
        )
    return Settings()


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
