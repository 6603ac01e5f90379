"""Sensor health: what each sensor is like, and which of its values to believe."""
