"""A formula as one of Word's own equations, in Office Math Markup Language."""

from collections.abc import Iterator
from typing import Any

from docx.oxml import OxmlElement
from docx.oxml.ns import qn

from .maths import EMPTY, Formula, Node

_LARGE_OPERATORS = set("∑∏∐∫∬∭∮⋀⋁⋂⋃⨀⨁⨂")
_AS_TEXT = set("()[]{}⟨⟩⌊⌋⌈⌉|‖!#%&\"'^_`~\\")
"""LibreOffice takes these for its own syntax, and loses the rest of a formula after an odd one."""
_SIDES = {"l": "left", "c": "center", "r": "right"}
_NOTHING = Node("text", "\u200b")
"""What fills a part that has to be there. Word shows a dotted box in an empty one."""


def as_equation(formula: Formula, is_alone: bool) -> Any:
    equation = _part("oMath", formula.tree)
    return _xml("oMathPara", equation) if formula.is_display and is_alone else equation


def _xml(tag: str, *children: Any) -> Any:
    element = OxmlElement(f"m:{tag}")
    element.extend(children)
    return element


def _settings(tag: str, **values: object) -> Any:
    settings = (OxmlElement(f"m:{k}", {qn("m:val"): str(v)}) for k, v in values.items())
    return _xml(f"{tag}Pr", *settings)


def _shape(tag: str, *children: Any, **settings: object) -> Any:
    return _xml(tag, _settings(tag, **settings), *children)


def _part(tag: str, node: Node) -> Any:
    return _xml(tag, *_row([_NOTHING if node == EMPTY else node]))


def _flat(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from _flat(node.parts) if node.kind == "row" else [node]


def _with_operands(nodes: list[Node]) -> Iterator[Node]:
    """Give each operator something on both sides, or LibreOffice shows an error in its place."""
    for index, node in enumerate(nodes):
        is_first = index == 0 or _is_operator(nodes[index - 1])
        if _is_operator(node) and is_first and node.text not in "+−±":
            yield _NOTHING
        yield node
    if nodes and _is_operator(nodes[-1]):
        yield _NOTHING


def _is_operator(node: Node) -> bool:
    return node.kind == "operator" and node.text not in _AS_TEXT


def _row(nodes: list[Node]) -> Iterator[Any]:
    rest = list(_with_operands(list(_flat(nodes))))[::-1]
    while rest:
        node = rest.pop()
        if node.kind not in ("scripts", "limits") or node.parts[0].text not in _LARGE_OPERATORS:
            yield _element(node)
            continue
        # In Word, a sum or an integral holds what follows it.
        operand = []
        while rest and not _is_operator(rest[-1]):
            operand.append(rest.pop())
        sign, lower, upper = node.parts
        yield _shape(
            "nary",
            _xml("sub", *_row([lower])),
            _xml("sup", *_row([upper])),
            _part("e", Node("row", "", operand)),
            chr=sign.text,
            limLoc="undOvr" if node.kind == "limits" else "subSup",
            subHide=int(lower == EMPTY),
            supHide=int(upper == EMPTY),
        )


def _element(node: Node) -> Any:
    first = node.parts[0] if node.parts else EMPTY
    match node.kind:
        case "fraction" | "stack":
            bar = "bar" if node.kind == "fraction" else "noBar"
            return _shape("f", _part("num", first), _part("den", node.parts[1]), type=bar)
        case "root":
            index = _xml("deg", *_row(node.parts[1:]))
            return _shape("rad", index, _part("e", first), degHide=int(not len(index)))
        case "scripts":
            return _scripts(*node.parts)
        case "primed":
            return _scripts(first, node.parts[1], Node("text", "′" * int(node.text)))
        case "limits":
            return _limits(*node.parts)
        case "accent":
            return _shape("acc", _part("e", first), chr=node.text)
        case "over" | "under":
            side, other = ("top", "bot") if node.kind == "over" else ("bot", "top")
            if node.text == "_":
                return _shape("bar", _part("e", first), pos=side)
            return _shape("groupChr", _part("e", first), chr=node.text, pos=side, vertJc=other)
        case "fenced":
            return _shape(
                "d", _part("e", node.parts[1]), begChr=first.text, endChr=node.parts[2].text
            )
        case "boxed":
            return _shape("borderBox", _part("e", first))
        case "cancelled":
            hidden = dict.fromkeys(("hideTop", "hideBot", "hideLeft", "hideRight"), 1)
            return _shape("borderBox", _part("e", first), **hidden, strikeH=1)
        case "table":
            columns = (_xml("mc", _settings("mc", count=1, mcJc=_SIDES[s])) for s in node.text)
            lines = (_xml("mr", *(_part("e", cell) for cell in line.parts)) for line in node.parts)
            return _xml("m", _xml("mPr", _xml("mcs", *columns)), *lines)
    return _run(node)


def _scripts(base: Node, lower: Node, upper: Node) -> Any:
    if upper == EMPTY:
        return _xml("sSub", _part("e", base), _part("sub", lower))
    if lower == EMPTY:
        return _xml("sSup", _part("e", base), _part("sup", upper))
    return _xml("sSubSup", _part("e", base), _part("sub", lower), _part("sup", upper))


def _limits(base: Node, lower: Node, upper: Node) -> Any:
    inner = _part("e", base)
    if upper == EMPTY:
        return _xml("limLow", inner, _part("lim", lower))
    if lower != EMPTY:
        inner = _xml("e", _xml("limLow", inner, _part("lim", lower)))
    return _xml("limUpp", inner, _part("lim", upper))


def _run(node: Node) -> Any:
    text = _xml("t")
    text.text = node.text
    if node.kind == "space":
        text.text = "\u2003" * round(float(node.text)) or "\u2009"
    text.set(qn("xml:space"), "preserve")
    fonts = OxmlElement("w:rPr")
    fonts.append(
        OxmlElement("w:rFonts", {qn(f"w:{k}"): "Cambria Math" for k in ("ascii", "hAnsi")})
    )
    upright = [_settings("r", nor=1)] if node.kind != "variable" and not _is_operator(node) else []
    return _xml("r", *upright, fonts, text)
