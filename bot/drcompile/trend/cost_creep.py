"""Where each of a benchmark's other costs stands, against its anchor and its creep budget."""

from typing import NamedTuple

from drcompile.config import Rules, Settings
from drcompile.models.costs import Measure
from drcompile.models.history_summary import BenchmarkTrend, CostIncrease, CostTotal, Summary
from drcompile.trend.measures import floor_of, followed


class Standing(NamedTuple):
    """One measure of one benchmark, since the anchor."""

    name: str
    """The measure's name."""
    measure: Measure
    total: CostTotal
    rises: list[CostIncrease]
    """Largest first."""
    budgets: float
    """The total in multiples of the creep budget. 0 unless `block-on` names the cost."""
    checked_budgets: float
    """The same, at the last re-measurement against the anchor."""

    @property
    def creeping(self) -> bool:
        return self.checked_budgets > 1

    @property
    def unconfirmed(self) -> bool:
        return self.budgets > 1 and not self.creeping

    @property
    def notable(self) -> bool:
        """Whether it is over its budget, or a commit clearly raised it."""
        clear = any(self.name in rise.clear for rise in self.rises)
        return clear or self.creeping or self.unconfirmed


Standings = dict[str, list[Standing]]
"""By benchmark."""


def standings(benchmark: BenchmarkTrend, rules: Rules) -> list[Standing]:
    """Describe each measure that has changed since the anchor."""
    found = []
    for name, measure in followed().items() if benchmark.costs else ():
        if total := benchmark.costs.get(name):
            rises = [rise for rise in benchmark.cost_rises if name in rise.added]
            rises.sort(key=lambda rise: -rise.added[name])
            now, checked = (
                _budgets(name, *amounts, rules) if amounts and measure.cost in rules.block_on else 0
                for amounts in ((total.start, total.added), total.checked)
            )
            found.append(Standing(name, measure, total, rises, now, checked))
    return found


def notable_costs(summary: Summary, settings: Settings) -> Standings:
    """Return the measures that are over their budget, or that a commit clearly raised."""
    settings = settings.for_names(summary.benchmarks)
    return {
        name: found
        for name, benchmark in summary.benchmarks.items()
        if benchmark.costs
        if (found := [each for each in standings(benchmark, settings.rules(name)) if each.notable])
    }


def creeping_costs(summary: Summary, settings: Settings) -> Standings:
    """Return the measures that a re-measurement found over their budget."""
    return {
        name: over
        for name, found in notable_costs(summary, settings).items()
        if (over := [each for each in found if each.creeping])
    }


def has_crossed(benchmark: BenchmarkTrend, rules: Rules) -> bool:
    """Whether a measure has crossed its budget, either way, since it was last re-measured."""
    return any((each.budgets > 1) != each.creeping for each in standings(benchmark, rules))


def _budgets(name: str, start: float, added: float, rules: Rules) -> float:
    # Any rise from zero is over the budget. Half a unit makes each further one count again.
    return added / (max(floor_of(name, rules), start * rules.creep_budget / 100) or 0.5)
