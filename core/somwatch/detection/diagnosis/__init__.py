"""Diagnosis: the fault map, its regions, and the test that a fault explains a reading."""
