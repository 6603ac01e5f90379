"""The errors that bad input raises. Their messages are written for users."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause and, where known, the remedy."""


class ModelFileError(InputError):
    """A model file that is damaged, too large, or from a newer version."""
