"""How the files beside this one were made, by commit 11d4327. They are never made again.

Run from a checkout of that commit: python write.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import somwatch
from tests.detection.plant import LEAK, WEAR, readings, record, shaking, with_fault

SAVED_AT = 420  # rows, in the middle of a drift and of a sensor's failure


def main(folder):
    lead_up = np.r_[np.zeros(40), np.linspace(0, 1, 150), np.ones(110)]
    history = [
        record(readings(1200, 0)),
        record(readings(200, 1) + LEAK, "leak"),
        record(with_fault(WEAR, lead_up, 2), ["normal"] * 40 + [""] * 150 + ["wear"] * 110),
        record(shaking(200, 3), "shaking"),
    ]
    model = somwatch.train(
        history, settings={"advice": {"leak": "Check the seal."}, "map": {"shape": [10, 10]}}
    )
    model.save(folder / "model.som")

    wearing = np.r_[np.zeros(100), np.linspace(0, 1, 500), np.ones(60), np.zeros(100)]
    values = np.vstack(
        [
            with_fault(WEAR, wearing, 10),
            readings(100, 11) + LEAK,
            readings(100, 12),
            shaking(100, 13),
            readings(100, 14),
            readings(100, 15) + 8 * np.eye(8)[3],
            readings(100, 16).round(),
        ]
    ).round(3)
    values[380:460, 5] = np.nan
    recording = record(values)
    verdicts = model.score(recording)
    states = model.new_states(1)
    model.advance(states, np.zeros(SAVED_AT, int), recording.times[:SAVED_AT], values[:SAVED_AT])
    names = ("score", "abnormal", "fault", "bmu", "cluster", "drift_fault", "drift_progress", "alarms")
    np.savez_compressed(
        folder / "verdicts.npz",
        times=recording.times,
        values=values,
        saved_at=SAVED_AT,
        state=states[0],
        state_key=model.state_key,
        **{name: getattr(verdicts, name) for name in names},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
