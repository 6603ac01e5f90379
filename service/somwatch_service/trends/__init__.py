"""The arithmetic of long trends, with no Redis: buckets, making them fit, and reading them as series."""
