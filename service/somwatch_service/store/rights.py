"""The permissions whose lack Redis would not report in time."""

from somwatch_service.store.errors import Unavailable
from somwatch_service.store.keys import MARKER, Keys
from somwatch_service.store.server import Server

# A commit lets XGROUP fail, and reaches XTRIM after writes that cannot be taken back.
_FIRST_DENIED = """
local may = redis.acl_check_cmd
if not may then return '' end
if not may('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0') then return 'XGROUP CREATE' end
if not may('XGROUP', 'SETID', KEYS[1], ARGV[1], '0') then return 'XGROUP SETID' end
if ARGV[2] == '1' and not may('XTRIM', KEYS[1], 'MINID', '0') then return 'XTRIM' end
return ''
"""


def check_rights(server: Server, keys: Keys) -> None:
    """Raise Unavailable, naming the command, if this Redis user could not work the stream."""
    if denied := server.call(keys.stream, "EVAL", _FIRST_DENIED, 1, keys.stream, MARKER, int(keys.ours)):
        raise Unavailable(
            f"Redis's ACL does not let this user run {denied.decode()} on it. A worker needs that."
        )
