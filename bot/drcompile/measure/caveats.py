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
    space: Workspace, suites: Suites, replaced: Collection[str], provenance: ImportCheck
) -> list[Unmeasured]:
    """The changed files whose effect no count shows."""
    # Benchmark files come last, since nobody takes them for library code.
    changed = sorted(space.changed, key=lambda path: path in suites.base.files)
    pointers = space.trees.large_files.pointers
    return [
        *(Unmeasured(path=storable(p), reason="suite") for p in changed if p in replaced),
        *(Unmeasured(path=storable(p), reason="lfs") for p in changed if p in pointers),
        *(Unmeasured(path=storable(p), reason="other_copy") for p in sorted(provenance.doubtful)),
    ]


def notes(
    space: Workspace,
    sides: Sequence[Side],
    runs: Sequence[BenchmarkSamples],
    provenance: ImportCheck,
) -> list[str]:
    boxes = [side.sandboxes for side in sides]
    counted = [run.name for run in runs if run.head.samples]
    failed = any(run.head.errors for run in runs)
    found = {
        "Both sides loaded {} from your own checkout, so a change to what that reads or is "
        "generated from is not measured. Have `setup` install each side.": provenance.shared,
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
        for note, names in found.items()
        if names
    ]


def hook_notes(sampler: Sampler) -> list[str]:
    """What torch's missing hooks hide. Raises if they make the two sides' counts differ."""
    for side, other in (("base", "head"), ("head", "base")):
        if lost := sampler.missing_hooks[side] & sampler.used_hooks[other]:
            raise UserError(
                f"The torch on {side} lacks {min(lost).replace(':', '.')}, through which the "
                "other side was counted, so the counts do not compare. Keep that name, or use "
                'metric="instruction_count".'
            )
    return [
        f"The torch on {side} lacks {hook.replace(':', '.')}, so what uses it is not seen."
        for side, hooks in sampler.missing_hooks.items()
        for hook in sorted(hooks)
    ]
