"""Prognosis: progress toward a fault, and the time left."""
