"""The usual fix for a graph break or a recompile."""

import pytest

from drcompile.models.measurements import BreakOrRecompile
from drcompile.render.markdown.fixes import usual_fix

PAGE = "https://meta-pytorch.github.io/compile-graph-break-site/gb/gb0170.html"


@pytest.mark.parametrize(
    ("reason", "advice"),
    [
        ("tensor 'x' size mismatch at index 0. expected 2, actual 3", "mark_dynamic"),
        ("tensor 'x' dtype mismatch. expected Float, actual Half", "same kind of tensor"),
        ("GLOBAL_STATE changed: grad_mode", "grad mode"),
        ("len(self.seen) == 2", "container that grows"),
        ("___check_obj_id(self.rng)", "object once"),
        ("step == 2", "for a constant"),
    ],
)
def test_each_common_recompile_has_its_own_fix(reason, advice):
    assert advice in usual_fix(BreakOrRecompile(kind="recompiles", reason=reason))


def test_a_general_hint_gives_way_to_a_specific_fix():
    hint = "This graph break is fundamental - it is unlikely that Dynamo will ever trace it."
    site = BreakOrRecompile(
        kind="graph_breaks", reason="Data-dependent branching", hint=hint, link=PAGE
    )
    assert "torch.where" in usual_fix(site)
    assert usual_fix(site).endswith(f"({PAGE})")


@pytest.mark.parametrize("link", ["https://example.com/gb.html", f"{PAGE}) [x](https://a.b"])
def test_hints_stay_text_and_only_torchs_pages_are_linked(link):
    site = BreakOrRecompile(kind="graph_breaks", reason="?", hint="[a](b) <img>", link=link)
    assert usual_fix(site) == r"Fix: \[a\](b) \<img\>"
