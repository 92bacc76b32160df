"""Mentioning `--fast` once, when a run turns out to be long."""

import time
from typing import TYPE_CHECKING

from fewtag.cli.console import say, show_progress

if TYPE_CHECKING:
    from fewtag.encoders.base import Identity

_ENCODING_ACTIVITIES = ("Encoding examples", "Encoding the folder", "Tagging")
_SECONDS_TO_ESTIMATE = 5
_SECONDS_LEFT_OF_A_LONG_RUN = 60


class ProgressWithFastHint:
    """Shows progress, and says once that `--fast` would help if it would."""

    def __init__(self) -> None:
        self._may_hint = False
        self._starts: dict[str, tuple[float, int]] = {}

    def note_encoder(self, identity: "Identity") -> None:
        """Allow the hint if this is the default encoder, at its full size."""
        from fewtag.encoders.base import DEFAULT_FINGERPRINT

        self._may_hint = identity.fingerprint == DEFAULT_FINGERPRINT and not identity.fast

    def __call__(self, activity: str, done: int, total: int) -> None:
        show_progress(activity, done, total)
        # The clock starts with the first picture done, since before it the encoder loads.
        if not self._may_hint or activity not in _ENCODING_ACTIVITIES or done == 0:
            return
        now = time.monotonic()
        start, done_at_start = self._starts.setdefault(activity, (now, done))
        if now - start < _SECONDS_TO_ESTIMATE or done == done_at_start:
            return
        seconds_left = (now - start) / (done - done_at_start) * (total - done)
        if seconds_left > _SECONDS_LEFT_OF_A_LONG_RUN:
            say("This will take a while. Fitting with --fast is quicker, and less accurate.")
            self._may_hint = False
