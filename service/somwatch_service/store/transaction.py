"""Writes that happen together or not at all, provided that nothing they rely on has changed."""

from collections.abc import Sequence
from itertools import chain

from somwatch_service.store.server import Server

Argument = str | bytes | int | float

# ARGV: each key's type; the number of guards; each guard's key, field and value; then each command,
# led by its length. Scripts do not roll back, so everything is checked before the first write.
_SCRIPT = """
for i, key in ipairs(KEYS) do
  local found = redis.call('TYPE', key).ok
  if ARGV[i] ~= '' and found ~= 'none' and found ~= ARGV[i] then
    return redis.error_reply('ERR ' .. key .. ' is a ' .. found .. ', not a ' .. ARGV[i])
  end
end
local at = #KEYS + 2
for guard = 1, tonumber(ARGV[#KEYS + 1]) do
  local found
  if ARGV[at + 1] == '' then found = redis.call('GET', ARGV[at])
  else found = redis.call('HGET', ARGV[at], ARGV[at + 1]) end
  if (found or '') ~= ARGV[at + 2] then return guard end
  at = at + 3
end
local grouped = true
while at <= #ARGV do
  local last, command = at + tonumber(ARGV[at]), ARGV[at + 1]
  if command == 'XGROUP' then grouped = not redis.pcall(unpack(ARGV, at + 1, last)).err
  elseif grouped or command ~= 'XTRIM' then redis.call(unpack(ARGV, at + 1, last)) end
  at = last + 1
end
return 0
"""
_TYPES = {"H": "hash", "Z": "zset", "X": "stream", "L": "list", "R": "list"}  # by a command's first letter
_CHUNK = 1000  # arguments; Lua's unpack fails at 8,000


class Transaction:
    """Guards and writes on keys of one slot, run as one script.

    Args:
        anchor: A hash in that slot.
        when_full: Run even if Redis is out of memory. Workers must, or they could never trim, and so
            must an acknowledgement.
    """

    def __init__(self, server: Server, anchor: str, *, when_full: bool = False) -> None:
        self._server, self._anchor = server, anchor
        self._types = {anchor: "hash"}
        self._guards: list[tuple[str, str, str | bytes]] = []
        # Once a script has made a write that needs no memory, Redis lets it finish.
        self._commands: list[Argument] = [2, "PERSIST", anchor] if when_full else []

    def expect(self, key: str, field: str, value: str | bytes | None) -> None:
        """Require this value in a hash's field, or in a string if `field` is "". None means absent."""
        self._types.setdefault(key, "hash" if field else "")
        self._guards.append((key, field, value or ""))

    def write(self, command: str, key: str, *arguments: Argument) -> None:
        self._types.setdefault(key, _TYPES.get(command[0], ""))
        self._commands += (len(arguments) + 2, command, key, *arguments)

    def write_all(self, command: str, key: str, arguments: Sequence[Argument]) -> None:
        """A command that takes any number of members or pairs, including none."""
        for start in range(0, len(arguments), _CHUNK):
            self.write(command, key, *arguments[start : start + _CHUNK])

    def group(self, subcommand: str, stream: str, *arguments: Argument) -> None:
        """An XGROUP command. It may fail, since anyone can have deleted the stream or made the group.

        If it does, an XTRIM that follows is left out: the stream is not the one that was read.
        """
        self._types.setdefault(stream, "stream")
        self._commands += (len(arguments) + 3, "XGROUP", subcommand, stream, *arguments)

    def commit(self) -> str | None:
        """Run it. Gives None, or the key of the first guard that did not hold, with nothing written."""
        failed = self._server.call(
            self._anchor,
            "EVAL",
            _SCRIPT,
            len(self._types),
            *self._types,
            *self._types.values(),
            len(self._guards),
            *chain.from_iterable(self._guards),
            *self._commands,
        )
        return self._guards[failed - 1][0] if failed else None
