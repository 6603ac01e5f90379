"""Each compiled kernel against a slow, obvious twin. Only `steps.py` knows how a kernel is called."""
