"""What each route declares: who may call it, how large a body it takes, and where it waits its turn.

FastAPI reads a body before it runs a route's dependencies, so middleware applies these instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import TypeVar

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute

from somwatch_service.api import limits
from somwatch_service.settings import AccessRole

Endpoint = TypeVar("Endpoint")


class Lane(Enum):
    """A kind of costly request, of which a process takes on only so many at once."""

    LISTENERS = "event listeners"
    UPLOADS = "uploads, activations and baselines"
    TEACHING = "models being taught or compared"
    REPORTS = "reports being made"
    READINGS = "large requests with readings"
    CLASSIFYING = "large requests to classify"


@dataclass(frozen=True)
class Policy:
    """`role` is the least that may call. None is for pages and probes, which hold no plant data."""

    role: AccessRole | None
    body_bytes: int = limits.OTHER_BYTES
    lane: Lane | None = None

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        """Declare this for a route, as a decorator below the router's, or for a mounted application."""
        vars(endpoint)["policy"] = self
        return endpoint


public = Policy(None)
readers = Policy(AccessRole.READ)
operators = Policy(AccessRole.OPERATE)
administrators = Policy(AccessRole.ADMIN)


def policy_finder(routes: Sequence[BaseRoute]) -> Callable[[str, str], Policy]:
    """A function from a request's method and path to its policy. A route that declares none is for admins."""
    declared = [
        (route.methods, route.path_regex, getattr(route.endpoint or route.app, "policy", administrators))
        for route in iter_route_contexts(routes)
    ]

    @lru_cache(maxsize=256)
    def find(method: str, path: str) -> Policy:
        for methods, pattern, policy in declared:
            if (methods is None or method in methods) and pattern.match(path):
                return policy
        return readers  # who will get 404 or 405

    return find
