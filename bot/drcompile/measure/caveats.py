"""What a comparison did not measure, or measured under conditions that its reader should know."""

from collections.abc import Collection, Sequence

from drcompile.errors import UserError
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import Workspace
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.sandbox.private_folders import Keep
from drcompile.measure.suite.changes import Suites
from drcompile.models.measurements import BenchmarkSamples, Unmeasured
from drcompile.text import some, storable


def unmeasured(
    space: Workspace, suites: Suites, replaced: Collection[str], imports: ImportCheck
) -> list[Unmeasured]:
    """List the changed files whose effect no count shows."""
    # Benchmark files come last, since nobody mistakes them for library code.
    changed = sorted(space.changed, key=lambda path: path in suites.base.files)
    pointers, shadowed = space.trees.large_files.pointers, sorted(imports.maybe_shadowed)
    return [
        *(Unmeasured(path=storable(path), reason="suite") for path in changed if path in replaced),
        *(Unmeasured(path=storable(path), reason="lfs") for path in changed if path in pointers),
        *(Unmeasured(path=storable(path), reason="other_copy") for path in shadowed),
    ]


def shared_file_notes(
    space: Workspace,
    sides: Sequence[Side],
    runs: Sequence[BenchmarkSamples],
    imports: ImportCheck,
) -> list[str]:
    """Describe the files that the sides or the samples shared, which can hide a slowdown."""
    boxes = [side.sandboxes for side in sides]
    counted = [run.name for run in runs if run.head.samples or run.head.probes]
    failed = any(run.head.errors for run in runs)
    names_by_note = {
        "Both sides loaded {} from your own checkout, so a change to what that reads or is "
        "generated from is not measured. Have `setup` install each side.": imports.shared,
        "`env` gives every sample the same {}, so a cache there can hide a slowdown.": {
            name for box in boxes for name in box.shared_variables
        },
        "Samples read from {}. A cache among the data there could hide a slowdown.": {
            path for name in counted for box in boxes for path in box.supplied_folders(name)
        },
        "A benchmark wrote {}, which all samples share. If that is a cache, it can hide a "
        "slowdown: keep it in the home or the temporary folder.": {
            path for box in boxes for path in box.shared_files
        },
        "{} failed without the files that the warm-up wrote, so samples kept them. If they are a "
        "cache, they can hide a slowdown.": {
            name for name in counted for box in boxes if box.keep.get(name) is Keep.EVERYTHING
        },
        "Git LFS could not supply {}, so both sides read pointers. Install git-lfs, and check "
        "that `git lfs fetch` works.": space.trees.large_files.pointers if failed else (),
    }
    return [
        storable(note.format(some([f"`{name}`" for name in sorted(names)], 3)))
        for note, names in names_by_note.items()
        if names
    ]


def check_same_hooks(sampler: Sampler) -> None:
    """Raise if one side was counted through a function that the other side's torch lacks."""
    for side, other in (("base", "head"), ("head", "base")):
        if lost := sampler.missing_hooks[side] & sampler.used_hooks[other]:
            raise UserError(
                f"The torch on {side} lacks {min(lost).replace(':', '.')}, through which the "
                "other side was counted, so the counts do not compare. Keep that name, or use "
                'metric="instruction_count".'
            )


def missing_hook_notes(sampler: Sampler) -> list[str]:
    """Name the functions that could not be hooked, because a side's torch lacks them."""
    return [
        f"The torch on {side} lacks {hook.replace(':', '.')}, so what uses it is not seen."
        for side, hooks in sampler.missing_hooks.items()
        for hook in sorted(hooks)
    ]
