"""How a model does on recorded history: backtests, their reports, and comparison of two models."""

from somwatch.reports.comparison import Comparison, compare
from somwatch.reports.page import to_html
from somwatch.reports.replay import backtest
from somwatch.reports.results import Backtest, to_json

__all__ = ["Backtest", "Comparison", "backtest", "compare", "to_html", "to_json"]
