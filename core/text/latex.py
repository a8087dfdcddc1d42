"""Finding LaTeX formulas in a text, and writing the simple ones in ordinary characters."""

import re
from collections import deque

from .latex_symbols import DOUBLE_STRUCK, FUNCTIONS, SUBSCRIPTS, SUPERSCRIPTS, SYMBOLS

_FORMULA = re.compile(
    r"""(?<![A-Za-z0-9$\\/])(?:
        \$\$ (?P<display>[^$`]{1,2000}+) \$\$ (?![A-Za-z0-9$])
      | \$ (?P<inline>(?:\\\$|[^$`\n]){1,500}+) \$ (?![A-Za-z0-9_$({])
      | \\\( (?P<round>(?:\\[^()]|[^\\`]){1,500}+) \\\)
      | \\\[ (?P<square>(?:\\[^\[\]]|[^\\`]){1,2000}+) \\\]
    )""",
    re.VERBOSE,
)
_COMMAND = re.compile(r"\\(?:[A-Za-z]{2}|[%,])")
# Without a command, a formula has short names and does not begin or end in the middle of a sum.
_ALGEBRA = re.compile(
    r"(?!.*[A-Za-z]{4})(?=[-\w(|\[])[-+*/=<>^_.,:!'|(){}\[\]\s\w]*(?<=[\w)}\]|!'])",
    re.ASCII | re.DOTALL,
)
_WORDS = re.compile(r"[A-Za-z]{2} +\w|\w +[A-Za-z]{2}")
_OPERATOR = re.compile(r"[=+^_<>]|\w ?[-*/] ?\w")
_STARTS_WITH_WORD = re.compile(r"[a-z]{3}(?![(^_])")
_BEFORE_PATTERN = ("'", '"', "^", ".*", "]")
_ENVIRONMENT = re.compile(
    r"(?<![\w\\])\\begin\{((?:align|equation|gather|multline)\*?)\}[^`]{1,2000}?\\end\{\1\}"
)
_NOTATION = re.compile(r"[\w)][_^]\{|[\w)]\^[\w(-]|\A\\\{.*\\\}\Z|\A[A-Za-z]\Z", re.DOTALL)
_IN_BRACES = re.compile(r"\{[^{}]*\}")
_TOKEN = re.compile(r"\\[A-Za-z]+|\\?.", re.DOTALL)
_ONE_TERM = re.compile(r"[\d.]+|[^\W\d][²³]?")
_TEXT_COMMANDS = {r"\text", r"\textrm", r"\textbf", r"\mathrm", r"\operatorname", r"\boxed"}
_FRACTIONS = {r"\frac", r"\dfrac", r"\tfrac"}
_MOST_BRACES = 40


class _NotSimple(Exception):
    """The formula has something that ordinary characters cannot show."""


def formula_at(text: str, start: int, end: int) -> re.Match[str] | None:
    """Return the formula that begins at ``start``. Prices and shell variables are none."""
    found = _FORMULA.match(text, start, end)
    if not found:
        return None
    body = _body(found)
    is_padded = body[0].isspace()
    if found["inline"] and is_padded != body[-1].isspace():
        return None
    if _COMMAND.search(body):
        return found
    # "\[1\]" is Markdown for "[1]", and "$ 5 $" could be anything.
    if (found["square"] and not is_padded) or (found["inline"] and is_padded):
        return None
    if found["display"] and is_padded and not _OPERATOR.search(body):  # Prices, "$$ or $$".
        return None
    # A group in a regular expression, as in grep '\(foo\)'.
    if text.endswith(_BEFORE_PATTERN, 0, start) or _STARTS_WITH_WORD.match(found["round"] or ""):
        return None
    is_name = text[start] == "$" and len(body) > 1 and body.isalpha()  # As in a template's $END$.
    is_balanced = sum(map(body.count, "([")) == sum(map(body.count, ")]"))
    is_algebra = is_balanced and _ALGEBRA.fullmatch(body.strip()) and not _WORDS.search(body)
    return found if is_algebra and not is_name else None


def likely_formula_at(text: str, start: int, end: int) -> re.Match[str] | None:
    """Return a formula that is too doubtful to rewrite, but that a page can typeset.

    Examples are ``$ x^2 $``, ``$v_{total}$``, ``$AB$`` and an ``align`` without any dollar signs.
    """
    found = _FORMULA.match(text, start, end)
    if not found or text.endswith(_BEFORE_PATTERN, 0, start):
        return _ENVIRONMENT.match(text, start, end)
    padded, body = _body(found), _body(found).strip()
    is_padded = padded[0].isspace()
    if is_padded != padded[-1].isspace() or (found["square"] and not is_padded):
        return None
    if _WORDS.search(_IN_BRACES.sub("{}", body)) or (found["inline"] and not body.isascii()):
        return None
    is_equation = "=" in body.strip("=") and (found["display"] or _ALGEBRA.fullmatch(body))
    # The corners of a figure are named in the order of the alphabet, and a placeholder is not.
    is_figure = not is_padded and body.isalpha() and len(body) <= 4 and sorted(body) == list(body)
    return found if _NOTATION.search(body) or is_equation or is_figure else None


def as_characters(formula: re.Match[str]) -> str:
    """Return a formula in ordinary characters, or as it was written if a part has no such form."""
    body = _body(formula)
    if body.count("{") > _MOST_BRACES:
        return formula[0]
    try:
        return " ".join(_group(deque(_TOKEN.findall(body + "}")), last=True).split()) or formula[0]
    except _NotSimple:
        return formula[0]


def _body(formula: re.Match[str]) -> str:
    return formula[formula.lastgroup or 0]


def _group(tokens: deque[str], *, last: bool = False) -> str:
    """Convert tokens up to the closing brace, which must be the final token if ``last``."""
    text = ""
    while (token := _take(tokens)) != "}":
        if token in _FRACTIONS:
            text += _fraction(tokens, text.rstrip()[-1:])
        elif token == r"\sqrt":
            inner = _argument(tokens)
            is_clear = (len(inner) == 1 or inner.isdecimal()) and not _term_follows(tokens)
            text += f"√{inner}" if is_clear else f"√({inner})"
        elif token in ("^", "_"):
            text += _script(_argument(tokens), SUPERSCRIPTS if token == "^" else SUBSCRIPTS)
        elif token == r"\mathbb":
            text += _script(_argument(tokens), DOUBLE_STRUCK)
        elif token in _TEXT_COMMANDS and _take(tokens) == "{":
            text += _group(tokens)
        elif token[1:] in FUNCTIONS:
            text += " " * text[-1:].isalnum() + token[1:] + " " * _symbol_follows(tokens)
        elif token == "{" and tokens and tokens[0] == ",":  # As in 1{,}000.
            text += _group(tokens)
        else:
            text += _symbol(token)
    if last and tokens:
        raise _NotSimple
    return text


def _take(tokens: deque[str]) -> str:
    if not tokens:
        raise _NotSimple
    return tokens.popleft()


def _symbol(token: str) -> str:
    if token in SYMBOLS:
        return SYMBOLS[token]
    if token[0] in "\\{}&^_":
        raise _NotSimple
    return token


def _argument(tokens: deque[str]) -> str:
    while (token := _take(tokens)).isspace():
        pass
    if token == "{":
        return _group(tokens).strip()
    # LaTeX would raise only the 1 of 2^10, which is not what its writer meant.
    if token == "[" or (token.isdigit() and tokens and tokens[0].isdigit()):
        raise _NotSimple
    return _symbol(token)


def _script(text: str, forms: dict[str, str]) -> str:
    try:
        return "".join(forms[character] for character in text if character != " ")
    except KeyError:
        raise _NotSimple from None


def _fraction(tokens: deque[str], before: str) -> str:
    if before.isdigit():  # A mixed number, or a product.
        raise _NotSimple
    text = f"{_bracketed(_argument(tokens))}/{_bracketed(_argument(tokens))}"
    is_alone = before in "=≈<>≤≥+-×·([,:" and not _term_follows(tokens)
    return text if is_alone else f"({text})"


def _bracketed(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _term_follows(tokens: deque[str]) -> bool:
    """Return whether what comes next could be read as part of a denominator or a root."""
    following = next((token for token in tokens if not token.isspace()), "}")
    return SYMBOLS.get(following, following).strip() not in [*"}=≈<>≤≥≠+-±×)],."]


def _symbol_follows(tokens: deque[str]) -> bool:
    return bool(tokens) and tokens[0][0] == "\\" and tokens[0] != r"\left"
