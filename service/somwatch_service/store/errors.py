"""What the store raises. No error of the Redis client gets past it."""

from somwatch.errors import InputError


class NotFound(InputError):
    """No such asset, alarm, model or stream."""


class Conflict(InputError):
    """A change that does not fit how things now stand, or that needs `force`. Nothing was changed."""


class Unavailable(Exception):
    """Redis did not answer, or refused. A write that was under way may or may not have happened."""


class Full(Unavailable):
    """Redis is out of memory. Nothing was written; try again once the workers have caught up."""


class Denied(Unavailable):
    """Redis's ACL withholds a command or a key. The message names it."""


class Overtaken(Exception):
    """Another bridge has written for this source. This one must look again at where to resume."""


class LeaseLost(Exception):
    """Another worker has the stream, or Redis has forgotten that this one does."""
