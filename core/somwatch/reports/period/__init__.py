"""The report on a period of live monitoring, which an engineer hands to a manager."""
