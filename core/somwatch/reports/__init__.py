"""How a model does on recorded history: backtests, their reports, and comparison of two models."""

from typing import TYPE_CHECKING

from somwatch.lazy import on_first_use

if TYPE_CHECKING:
    from somwatch.reports.comparison import ModelComparison, compare
    from somwatch.reports.page import to_html
    from somwatch.reports.replay import backtest
    from somwatch.reports.results import Backtest, to_json

__all__ = ["Backtest", "ModelComparison", "backtest", "compare", "to_html", "to_json"]

# Imported on first use: `somwatch inspect FILE` needs the wording without the detector.
_HOMES = {
    "Backtest": "results",
    "ModelComparison": "comparison",
    "backtest": "replay",
    "compare": "comparison",
    "to_html": "page",
    "to_json": "results",
}
__getattr__ = on_first_use(__name__, _HOMES)
