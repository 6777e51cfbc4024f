"""One resident, and many of them as columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import NDArray

from ..records import Record, plain_value
from .shares import Ints

_NO_ATTRIBUTES = Record()


@dataclass(frozen=True, slots=True)
class Person:
    """One resident.

    Attributes:
        household: Counted from 0. The members of a household are next to each other in the list.
        home: The row of their home in `town.places`.
        age: In whole years.
        role: One of the roles in the shares file.
        base: The row of the place where they work or study, if they do.
        occupation: For someone in work: management, professional, service, sales, office, farming,
            construction, repair, production or transport.
        attributes: Their values in any further columns of a table of people.
    """

    household: int
    home: int
    age: int
    role: str
    base: int | None
    # Left out of comparisons, so that a person still equals one that a program made from the other five.
    occupation: str | None = field(default=None, compare=False)
    attributes: Record = field(default_factory=lambda: _NO_ATTRIBUTES, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class People:
    """A column for each attribute of `Person`. Someone with no base has -1 there.

    `attributes` has the user's own columns, by name.
    """

    household: Ints
    home: Ints
    age: Ints
    role: NDArray[Any]
    base: Ints
    occupation: NDArray[Any]
    attributes: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.age)

    def __getitem__(self, row: int) -> Person:
        values: list[Any] = [column.item(row) for column in self._columns] + [self._attributes_of(row)]
        return _person(*values)

    def __iter__(self) -> Iterator[Person]:
        own = map(self._attributes_of, range(len(self)))
        return map(_person, *(column.tolist() for column in self._columns), own)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.household, self.home, self.age, self.role, self.base, self.occupation

    def _attributes_of(self, row: int) -> Record:
        if not self.attributes:
            return _NO_ATTRIBUTES
        return Record({name: plain_value(column[row]) for name, column in self.attributes.items()})


def _person(
    household: int, home: int, age: int, role: str, base: int, occupation: str | None, own: Record
) -> Person:
    return Person(household, home, age, role, None if base < 0 else base, occupation, own)
