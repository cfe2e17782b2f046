"""What a measurement says of itself while it runs."""


class Progress:
    """Silent. Subclasses show it; any thread may call them."""

    def stage(self, text: str, samples: int = 0) -> None:
        """A new step begins, which takes this many samples."""

    def sampled(self, name: str, side: str, count: int | None) -> None:
        """A sample is done. None means that it failed, or was not counted."""
