import pytest


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    """Added changes take most of a backtest's time, and test_trials.py covers them."""
    monkeypatch.setattr("somwatch.reports.trials.MOST_TRIALS", 32)
