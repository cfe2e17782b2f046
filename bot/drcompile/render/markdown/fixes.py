"""The usual fix for a graph break or a recompile, in one line of Markdown."""

import re

from drcompile.models.measurements import BreakOrRecompile
from drcompile.render.markdown.syntax import escape_keeping_code

# The pull request's code supplies the link, so only torch's own pages are linked.
_TORCH_PAGE = re.compile(r"https://(meta-pytorch\.github\.io|docs\.pytorch\.org)/[\w/.-]+")
# torch has these hints for breaks of any kind.
_GENERAL_HINT = re.compile(
    "(?i).*(report an issue|file an issue|graph break is fundamental|may be possible)"
)
_BREAKS = {
    r"(?i)data.dependent|Tensor\.(item|tolist)": "Keep the value in a tensor, and choose with "
    "`torch.where` or `torch.cond`.",
    r"(?i)logg|builtin operator": "Move it out of the compiled code, or run it only "
    "`if not torch.compiler.is_compiling()`.",
}
_RECOMPILES = {
    r"size mismatch|stride mismatch|\.size\(\)": "Mark that dimension with "
    "`torch._dynamo.mark_dynamic`, or pad the inputs to a few sizes.",
    r"dtype mismatch|rank mismatch|requires_grad mismatch|dispatch key": "Convert the input "
    "before the compiled call, so that it is the same kind of tensor each time.",
    r"grad_mode|GLOBAL_STATE": "Set the grad mode and autocast once, outside the compiled code.",
    r"^len\(|dict_keys|\.keys\(\)": "A container that grows is compiled again at each length. "
    "Allocate it at its full size, or change it outside the compiled code.",
    r"\.training\b": "Training and evaluation are compiled apart. Switch modes outside the loop.",
    r" is (not )?None|^KeyError|___dict_contains": "Dynamo compiles again once that is set. Set "
    "it before the first compiled call.",
    r"___check_obj_id|^type\(|^Cache line invalidated": "Make that object once, and use the same "
    "one in every call.",
    r" == ": "Dynamo takes that value for a constant. Keep it in a tensor, or change it outside "
    "the compiled code.",
}


def usual_fix(site: BreakOrRecompile) -> str | None:
    """Give torch's hint if it is specific, or else ours, with torch's link if it has one."""
    table = _BREAKS if site.kind == "graph_breaks" else _RECOMPILES
    ours = next((fix for kind, fix in table.items() if re.search(kind, site.reason[:200])), None)
    specific = site.hint and not _GENERAL_HINT.match(site.hint[:400])
    advice = escape_keeping_code(site.hint or "", 400) if specific else ours
    linked = site.link and len(site.link) <= 200 and _TORCH_PAGE.fullmatch(site.link)
    link = f"[torch's page on it]({site.link})" if linked else None
    return " ".join(filter(None, [advice and f"Fix: {advice}", link])) or None
