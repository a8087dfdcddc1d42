"""Reading what the receiving server found out about a mail's sender (RFC 8601)."""

import re
from dataclasses import dataclass

from .headers import Header
from .providers import is_within

_PIECE = re.compile(r'"[^"\\;()]*"|[();]|[^"\\();]+')
_IDENTITIES = {
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
    "spf": ("smtp.mailfrom",),
}


@dataclass(frozen=True, slots=True)
class Verdict:
    """The outcome of one check, such as ``dkim=pass header.d=example.com``."""

    method: str
    result: str
    domain: str
    """That of the signature for DKIM, of the envelope for SPF, and of the From for DMARC."""


def verdicts_in(header: Header, authserv_id: str, *, is_spread: bool) -> list[Verdict]:
    """Return the verdicts of the server with that name.

    A sender can write such fields too, but only below the server's. So only the topmost counts or,
    where the server spreads them, the first for each method before the next Received.
    """
    verdicts: list[Verdict] = []
    has_begun = False
    for name, value in header.fields:
        if name == "received" and has_begun:
            break
        if name != "authentication-results":
            continue
        has_begun, (server, *results) = True, _statements(value)
        if not (server and is_within(server[0].partition("/")[0], authserv_id)):
            break
        known = {each.method for each in verdicts} - {"dmarc"}  # A second one is a warning sign.
        verdicts += [v for v in map(_verdict, filter(None, results)) if v.method not in known]
        if not is_spread:
            break
    return verdicts


def _statements(value: str) -> list[list[str]]:
    """Return the words between a field's semicolons, without comments.

    Servers copy the sender's envelope into comments and values, not always with escapes. So a field
    yields nothing if it has a backslash, unbalanced marks, or punctuation inside quotes.
    """
    pieces, depth, statements = _PIECE.findall(value), 0, [list[str]()]
    if sum(map(len, pieces)) != len(value):
        return [[]]
    for piece in pieces:
        depth += (piece == "(") - (piece == ")")
        if depth < 0:
            return [[]]
        if piece == ";" and not depth:
            statements.append([])
        elif depth or piece == ")":
            statements[-1].append(" ")
        else:
            statements[-1].append(piece.replace(" ", "_") if piece[0] == '"' else piece)
    return [[]] if depth else ["".join(each).lower().split() for each in statements]


def _verdict(words: list[str]) -> Verdict:
    method, _, result = words[0].partition("=")
    facts = (word.partition("=") for word in words[1:])
    names = _IDENTITIES.get(method, ())
    domains = [value.rpartition("@")[2].strip('>"') for name, _, value in facts if name in names]
    # Names that disagree may be the sender's text, as from a signature's selector.
    domain = min(domains, key=len, default="")
    return Verdict(method, result, domain if all(is_within(d, domain) for d in domains) else "")
