"""How a long job tells its caller what is happening."""

import warnings

from footfall.errors import FootfallWarning


class Progress:
    """Shows no progress and raises Python warnings. The command line overrides all its methods."""

    def step(self, name: str) -> None:
        """Announce that a step starts."""

    def reach(self, share: float) -> None:
        """Report the share of the current step that is done."""

    def warn(self, message: str) -> None:
        """Warn of something that affects the results."""
        warnings.warn(message, FootfallWarning, stacklevel=4)

    def remind(self, message: str) -> None:
        """Warn of something that the store's last run warned of too."""
        self.warn(message)
