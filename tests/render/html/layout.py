"""Checks on how a page is laid out."""

from playwright.sync_api import Locator, Page


def scrolls_sideways(tab: Page) -> list[str]:
    """List the page and those of its parts that have a horizontal scroll range."""
    return tab.evaluate(
        """() => [...document.querySelectorAll("html, body *")]
            .filter((part) => part.tagName === "HTML"
                || /auto|scroll/.test(getComputedStyle(part).overflowX))
            .filter((part) => part.scrollWidth > part.clientWidth)
            .map((part) => `${part.tagName} ${part.className}`)"""
    )


def characters_per_line(names: Locator) -> float:
    """Return the fewest characters on a full line of any name that wraps."""
    return names.evaluate_all(
        """(names) => Math.min(...names.map((name) => {
            const widths = [...name.getClientRects()].map((line) => line.width);
            const character = widths.reduce((a, b) => a + b) / name.textContent.length;
            return widths.length > 1 ? Math.round(Math.max(...widths) / character) : Infinity;
        }))"""
    )
