"""Stream entries, JSON, Telegraf's metrics and single tags in; rows of a model's sensors out.

Nothing here knows of Redis or HTTP, so the worker and classify read by the same code.
"""
