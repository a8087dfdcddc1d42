"""A bounded cache."""

from collections import OrderedDict
from typing import TypeVar

T = TypeVar("T")

_MOST = 1000


class Recent(OrderedDict[str, T]):
    """A dict by id that keeps only the thousand entries that were set last."""

    def __setitem__(self, id: str, value: T) -> None:
        super().__setitem__(id, value)
        self.move_to_end(id)
        if len(self) > _MOST:
            self.popitem(last=False)
