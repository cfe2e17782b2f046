"""The interface through which a measurement reports its progress."""


class Progress:
    """Ignores progress. Subclasses display it, and may be called from any thread."""

    def stage(self, text: str, samples: int = 0) -> None:
        """Report the start of a stage, which will take this many samples."""

    def sampled(self, name: str, side: str, count: int | None) -> None:
        """Report a finished sample. `count` is None if it failed or was not counted."""

    def provisional(self, name: str, percent: float, pairs: int) -> None:
        """Report a benchmark's change so far, which more samples may correct."""
