"""How long each asset may go unheard. One that is slow, or sends in batches, shows that by its pauses."""

import numpy as np
from numpy.typing import NDArray

PAUSE_MARGIN = 2.5  # times its usual pause that an asset may be silent, so that one lost batch is forgiven
LONGEST_PAUSE = 50  # times the default silence; a longer one is an outage, however often it happens
PAUSE_KEPT = 0.8  # of the usual pause that outlasts a shorter one, since a feed sent on change has no rhythm

# By slot, in seconds by the clock: when it was last seen to be heard, when its last pause ended, and how
# long its pauses usually are.
RHYTHM = np.dtype([("heard", "f8"), ("resumed", "f8"), ("pause", "f8")])


def follow_pauses(rhythm: NDArray[np.void], heard: NDArray[np.float64], default_s: float) -> None:
    """Learn from the pauses that have just ended, and forget them where readings have come steadily since.

    A pause is a habit if it was longer than the readings before it lasted. After a long run, it is an outage.
    """
    for slot in np.flatnonzero(heard - rhythm["heard"] > default_s / PAUSE_MARGIN).tolist():
        before, resumed, usual = rhythm[slot].item()
        if before - resumed < (pause := heard[slot] - before) <= LONGEST_PAUSE * default_s:
            usual = max(pause, PAUSE_KEPT * usual)
        rhythm[slot] = before, heard[slot], usual
    rhythm["heard"] = heard
    rhythm["pause"][heard - rhythm["resumed"] > PAUSE_MARGIN * rhythm["pause"]] = 0


def allowed_silence(rhythm: NDArray[np.void], default_s: float) -> NDArray[np.float64]:
    return np.asarray(np.maximum(default_s, PAUSE_MARGIN * rhythm["pause"]))
