"""LaTeX formulas, as MathML for browsers and as a small tree for DOCX and PDF.

math-core reads the LaTeX, and refuses what it does not know. The tree has only what all formats
can show, so a formula is either rendered in all of them or shown as its source in all of them.
"""

import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

Kind = Literal[
    "row", "variable", "operator", "text", "space", "fraction", "stack", "root", "scripts",
    "limits", "primed", "accent", "over", "under", "fenced", "table", "line", "boxed", "cancelled",
]  # fmt: skip

_LONGEST, _DEEPEST = 4000, 24
_DELIMITED = re.compile(r"\$\$(.*)\$\$|\$(.*)\$|\\[(\[](.*)\\[)\]]", re.DOTALL)
_INLINE = re.compile(r"\$(?!\$)|\\\(")
_MACRO = re.compile(r"\\([gex]?def|let|(re)?newcommand|providecommand)(?![a-zA-Z])")
_ENVIRONMENT = re.compile(r"\\begin\{(\w+\*?)\}.*?\\end\{\1\}", re.DOTALL)
_REWRITES = [
    # In LaTeX a bare % drops the rest of the line, but a model means per cent.
    (r"(?<!\\)%", r"\\%"),
    # Each formula is read alone, so equation numbers that LaTeX counts out would all be (1).
    (r"\\(begin|end)\{(align|split)\*?\}", r"\\\1{aligned}"),
    (r"\\(begin|end)\{(equation|gather|multline)\*?\}", r"\\\1{gathered}"),
    (r"\\label\{[^{}]*\}|\\(nonumber|notag)\b", ""),
    (r"\\tag\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
]
_FENCES = set("()[]{}|‖⟨⟩⌊⌋⌈⌉\u2063")
_INVISIBLE = dict.fromkeys([*range(0x2061, 0x2065), 0xFE00, 0xFE01])
# Each accent as math-core writes it, and then as a combining character.
_ACCENTS = {
    "ˆ": "\u0302", "^": "\u0302", "˜": "\u0303", "~": "\u0303", "¯": "\u0304", "˙": "\u0307",
    "¨": "\u0308", "ˇ": "\u030c", "˘": "\u0306", "´": "\u0301", "`": "\u0300", "˚": "\u030a",
    "→": "\u20d7", "←": "\u20d6",
}  # fmt: skip
_STRETCHED = {"\u0332": "_", "‾": "_", "⏞": "⏞", "⏟": "⏟"}
_PRIMES = {"′": 1, "″": 2, "‴": 3}
# Rules in a table, colours, and steps back that would lay one symbol over another.
_LOST_STYLE = re.compile(r"border|color|margin-left: ?-(?!0\.\d+em)")
_SIDE = re.compile(r"text-align: (left|right)")


@dataclass(frozen=True)
class Node:
    """A piece of a formula.

    ``scripts`` and ``limits`` have a base, a lower and an upper part, and ``root`` has a radicand
    and an index. A missing part is an empty ``row``. ``primed`` has a base and a lower part, and as
    its text the number of primes. ``fenced`` has its two brackets around its content. A ``table``
    has ``line``s of cells, and as its text each column's ``l``, ``c`` or ``r``.
    """

    kind: Kind
    text: str = ""
    parts: list["Node"] = field(default_factory=list)


@dataclass(frozen=True)
class Formula:
    """A formula that every format can render."""

    tree: Node
    mathml: str
    is_display: bool


EMPTY = Node("row")


def is_display_formula(source: str) -> bool:
    """Return whether a formula's delimiters give it a line of its own."""
    return not _INLINE.match(source)


def formula_of(source: str) -> Formula | None:
    """Read LaTeX with its delimiters. Return None if it has to be shown as it was written."""
    if len(source) > _LONGEST or _MACRO.search(source) or not find_spec("math_core"):
        return None
    from math_core import LatexError, LatexToMathML

    is_display = is_display_formula(source)
    converter = LatexToMathML(allow_unreliable_rendering=True)
    try:
        mathml = converter.convert_with_local_state(_latex(source), displaystyle=is_display)
        root = fromstring(mathml.replace("&ApplyFunction;", "\u2061"))
        tree = _node(root, 0)
    except (LatexError, ParseError, ValueError):
        return None
    if not "".join(root.itertext()).strip():
        return None
    _draw_rules(root)
    return Formula(tree, tostring(root, "unicode", short_empty_elements=False), is_display)


def _latex(source: str) -> str:
    found = _DELIMITED.fullmatch(source)
    latex = found[found.lastindex or 0] if found else source
    for pattern, replacement in _REWRITES:
        latex = re.sub(pattern, replacement, latex)
    if "\\\\" in _ENVIRONMENT.sub("", latex):  # Outside an environment, the lines would be joined.
        name = "aligned" if "&" in _ENVIRONMENT.sub("", latex) else "gathered"
        return rf"\begin{{{name}}}{latex}\end{{{name}}}"
    return latex


def _draw_rules(root: Element) -> None:
    """Make borders of overlines and underlines. Chromium would draw them over one letter only."""
    for element in list(root.iter()):
        if element.tag in ("mover", "munder") and _STRETCHED.get(element[1].text or "") == "_":
            side = "top" if element.tag == "mover" else "bottom"
            element.tag = "mrow"
            element.attrib = {"style": f"border-{side}: 1px solid; padding-{side}: .1em"}
            del element[1]


def _node(element: Element, depth: int) -> Node:
    """Convert MathML. Raise ValueError at anything that would be lost or changed."""
    style, tag = element.get("style", ""), element.tag
    if depth > _DEEPEST or _LOST_STYLE.search(style):
        raise ValueError(tag)
    if tag in ("mi", "mn", "mo", "mtext"):
        return _token(element)
    parts = [_node(child, depth + 1) for child in element]
    match tag:
        case "mrow" if len(parts) > 1 and _is_fence(element[0]) and _is_fence(element[-1]):
            return Node("fenced", "", [parts[0], Node("row", "", parts[1:-1]), parts[-1]])
        case "math" | "mrow" | "mtd" | "mpadded" if element.get("width") is None:
            parts = [part for part in parts if part != EMPTY]
            return parts[0] if len(parts) == 1 else Node("row", "", parts)
        case "mspace":
            return _space(element.get("width", "0em"))
        case "mfrac":
            return Node("stack" if element.get("linethickness") == "0" else "fraction", "", parts)
        case "msqrt":
            return Node("root", "", [Node("row", "", parts), EMPTY])
        case "mroot":
            return Node("root", "", parts)
        case "mover" | "munder" if element.get("accent") or element.get("accentunder"):
            return _accented(parts[0], parts[1].text, tag == "mover")
        case "msub" | "msup" | "msubsup" | "munder" | "mover" | "munderover":
            if len(parts) == 2 and parts[1].kind == "space":  # It only lengthens an arrow.
                return parts[0]
            if len(parts) == 2:
                parts.insert(1 if tag in ("msup", "mover") else 2, EMPTY)
            if tag.startswith("ms") and parts[2].text in _PRIMES:
                return Node("primed", str(_PRIMES[parts[2].text]), parts[:2])
            return Node("scripts" if tag.startswith("ms") else "limits", "", parts)
        case "mtr":
            return Node("line", "", parts)
        case "mtable":
            return _table(element, parts)
        case "menclose" if element.get("notation") in ("box", "updiagonalstrike"):
            kind: Kind = "boxed" if element.get("notation") == "box" else "cancelled"
            return Node(kind, "", [Node("row", "", parts)])
    raise ValueError(tag)


def _token(element: Element) -> Node:
    if any(inner.tag not in ("b", "i") for inner in list(element.iter())[1:]):
        raise ValueError(element.tag)
    text = "".join(element.itertext()).translate(_INVISIBLE)
    if element.text == "\u2061":  # It stands between a function's name and its argument.
        return Node("space", "0.17")
    if text == "," and element.get("rspace") == "0":  # As in 1{,}000.
        return Node("text", text)
    if element.tag == "mo" and len(text) <= 1:
        return Node("operator", text) if text else EMPTY
    if element.tag == "mo":  # A name, such as sin or mod, with the space around it.
        before, after = (_space(element.get(side, "0")) for side in ("lspace", "rspace"))
        return Node("row", "", [before, Node("text", text), after])
    is_letter = len(text) == 1 and text.isalpha() and not "\u2e80" <= text <= "\uffff"
    is_variable = element.tag == "mi" and is_letter and not element.get("mathvariant")
    return Node("variable" if is_variable else "text", text)


def _space(width: str) -> Node:
    ems = float(width.removesuffix("em"))
    if abs(ems) > 10:
        raise ValueError(width)
    return Node("space", f"{ems:.2f}") if ems > 0 else EMPTY


def _is_fence(element: Element) -> bool:
    return element.tag == "mo" and element.text in _FENCES and element.get("stretchy") != "false"


def _accented(base: Node, mark: str, is_above: bool) -> Node:
    if mark in _STRETCHED:
        return Node("over" if is_above else "under", _STRETCHED[mark], [base])
    mark = _ACCENTS.get(mark, mark)
    if not is_above or mark not in _ACCENTS.values():
        raise ValueError(mark)
    return Node("accent", mark, [base])


def _table(element: Element, lines: list[Node]) -> Node:
    widest = max(element, key=len)
    found = (_SIDE.search(cell.get("style", "")) for cell in widest)
    sides = "".join(side[1][0] if side else "c" for side in found)
    for line in lines:
        line.parts.extend([EMPTY] * (len(sides) - len(line.parts)))
    return Node("table", sides, lines)
