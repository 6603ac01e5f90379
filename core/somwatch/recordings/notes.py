"""What reading one source has to tell the user: remarks, tallies of rows, and errors that say where."""

from collections.abc import Collection, Sequence
from itertools import islice

from somwatch.errors import InputError


class Notes:
    """Collects the notes on one source. `row_word` is what its user calls a row: a line, in a text file."""

    def __init__(self, source: str, row_word: str = "row") -> None:
        self.source = source
        self.row_word = row_word
        self._remarks: dict[str, None] = {}
        self._tallies: dict[str, tuple[int, int]] = {}

    def add(self, remark: str) -> None:
        self._remarks[f"{self.source}: {remark}"] = None

    def add_general(self, remark: str) -> None:
        """A remark without the source's name, so that it is shown once for many files."""
        self._remarks[remark] = None

    def tally(self, remark: str, rows: Sequence[int]) -> None:
        """Count rows under a remark, in which `{rows}` stands for their number and the first of them."""
        if len(rows):
            count, first = self._tallies.get(remark, (0, rows[0]))
            self._tallies[remark] = count + len(rows), first

    def error(self, problem: str, row: int | None = None, column: str | None = None) -> InputError:
        place = [self.source]
        if row is not None:
            place.append(f"{self.row_word} {row}")
        if column is not None:
            place.append(f"column {quoted(column)}")
        return InputError(f"{', '.join(place)}: {problem}")

    def sentences(self) -> tuple[str, ...]:
        tallies = []
        # By line, since two threads may have counted them.
        for remark, (count, first) in sorted(self._tallies.items(), key=lambda item: (item[1][1], item[0])):
            rows = f"{counted(count, 'row')} ({'first at ' if count > 1 else ''}{self.row_word} {first})"
            tallies.append(f"{self.source}: {remark.replace('{rows}', rows)}")
        return (*self._remarks, *tallies)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None) -> str:
    return "-" if share is None else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def quoted(text: object) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(names: Collection[str], most: int = 6) -> str:
    shown = ", ".join(map(quoted, islice(names, most)))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
