"""Pure: from a report to a comment, a terminal table or a page."""
