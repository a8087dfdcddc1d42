"""Reading Markdown as models write it. Importing this loads markdown-it.

This is CommonMark with tables, except that a mark stays text wherever it could be part of what the
answer says.
"""

from collections.abc import Iterable
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from . import line_rules
from .emphasis import emphasis_marks, unpair_lookalikes
from .links import address_in_brackets, link_bare_urls, link_or_image
from .literals import formula, literal_marks


def _number_items(state: StateCore) -> None:
    """Let the writer's numbers stand, unless they are all "1." and meant to be counted."""
    open_lists: list[list[Token]] = []
    for token in state.tokens:
        if token.type == "ordered_list_open":
            open_lists.append([])
        elif token.type == "list_item_open" and token.info:
            open_lists[-1].append(token)
        elif token.type == "ordered_list_close":
            items = open_lists.pop()
            if all(item.info == "1" for item in items):
                for number, item in enumerate(items, 1):
                    item.info = str(number)
            for previous, item in pairwise(items):
                if int(item.info) != int(previous.info) + 1:
                    item.attrSet("value", int(item.info))


# HTML stays text, and a line break in a chat is meant.
parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "maxNesting": 20})
parser.enable(["table", "strikethrough"])
parser.disable("reference")  # It would swallow lines such as "[ERROR]: timeout".

# A rule's "alt" names the blocks that it can interrupt.
_blocks, _ANY = parser.block.ruler, ["paragraph", "blockquote", "list"]
_blocks.at("table", line_rules.table, {"alt": ["paragraph"]})
_blocks.at("fence", line_rules.fence, {"alt": _ANY})
_blocks.at("blockquote", line_rules.quote, {"alt": _ANY})
_blocks.at("hr", line_rules.rule, {"alt": _ANY})
_blocks.at("list", line_rules.list_block, {"alt": ["paragraph", "blockquote"]})
_blocks.at("heading", line_rules.heading, {"alt": ["paragraph", "blockquote"]})
_blocks.at("lheading", line_rules.underlined_heading)
_blocks.before("lheading", "formula", line_rules.formula_lines, {"alt": ["paragraph"]})

_spans = parser.inline.ruler
_spans.disable(["strikethrough", "image"])  # The rules for emphasis and links read these too.
_spans.before("escape", "formula", formula)
_spans.at("escape", literal_marks)
_spans.at("emphasis", emphasis_marks)
_spans.at("link", link_or_image)
_spans.at("autolink", address_in_brackets)
parser.inline.ruler2.after("balance_pairs", "lookalikes", unpair_lookalikes)
parser.core.ruler.after("block", "numbers", _number_items)
parser.core.ruler.push("bare_urls", link_bare_urls)


def is_whole(tokens: Iterable[Token]) -> bool:
    """Return whether the parser stayed within its nesting limit, past which it drops text."""
    return all(token.level < parser.options["maxNesting"] - 1 for token in tokens)
