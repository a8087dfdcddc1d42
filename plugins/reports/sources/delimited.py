"""The CSV and TSV reader."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from . import phrases
from .blocks import MAX_CHARACTERS, ParsedSource
from .decoding import decode_within_limit
from .flow import blocks_of
from .passage import Unreadable
from .tables import Row, Table

_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\n')
_SAMPLE_ROWS = 50


def read(data: bytes) -> ParsedSource:
    """Parse the tables in a file, keeping each value as it was typed."""
    text = decode_within_limit(data)
    csv.field_size_limit(MAX_CHARACTERS)
    if declared := _DECLARED_DELIMITER.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        # In a tie the comma comes last, since it also stands in numbers and sentences.
        delimiter = max("\t;|,", key=lambda each: _agreement(text, each))
    return ParsedSource(blocks_of([Table(list(_rows(text, delimiter)), is_sheet=True)]))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows. Raise Unreadable at a quote that is never closed, which swallows the rest."""
    ending = "\0end"
    lines = io.StringIO(f"{text}\n{ending}")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for row in reader:
        if row == [ending]:
            return
        if row and row[-1].endswith(ending):
            raise Unreadable(phrases.BAD_TABLE, line=line)
        line = reader.line_num + 1
        yield list(row)


def _agreement(text: str, delimiter: str) -> int:
    """Return how many of the first rows agree on a width above one."""
    reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, islice(filter(None, reader), _SAMPLE_ROWS)))
    return max((rows for width, rows in widths.items() if width > 1), default=0)
