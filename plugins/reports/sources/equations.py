"""Equations from Office and from MathML, each as one line such as ``g=(a+b)/2``."""

import re
from typing import Any

OFFICE = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"

# How the parts of each construction are joined, in the order in which files have them.
_FORMS = {
    **dict.fromkeys(("f", "mfrac"), "{}/{}"),
    **dict.fromkeys(("sSup", "msup", "limUpp"), "{}^{}"),
    **dict.fromkeys(("sSub", "msub", "limLow", "munder"), "{}_{}"),
    **dict.fromkeys(("sSubSup", "msubsup", "munderover"), "{}_{}^{}"),
    "sPre": "_{}^{}{}",
    "mroot": "{}^(1/{})",
}
_SEPARATORS = {"m": "; ", "mr": ", ", "eqArr": "; ", "mtable": "; ", "mtr": ", ", "func": " "}
_UNSHOWN = ("annotation", "annotation-xml", "mphantom", "del")


def equation_text(element: Any) -> str:
    """Write out an equation, with brackets wherever its layout grouped the terms."""
    name = _name(element)
    if name in _UNSHOWN:
        return ""
    if not len(element):
        return re.sub("[\u2061-\u2064]", "", element.text or "").strip("\n\t")
    parts = [equation_text(child) for child in element if not _name(child).endswith("Pr")]
    if name in _FORMS and len(parts) == _FORMS[name].count("{}"):
        text = _FORMS[name].format(*map(_grouped, parts))
        # Without them, one and a half would be read as 11/2.
        has_neighbours = sum(not _name(each).endswith("Pr") for each in element.getparent()) > 1
        return f"({text})" if name in ("f", "mfrac") and has_neighbours else text
    if name == "rad" and len(parts) == 2 and parts[0]:
        return f"{_grouped(parts[1])}^(1/{_grouped(parts[0])})"
    if name in ("rad", "msqrt"):
        return f"√{_grouped(''.join(parts))}"
    if name == "d":
        inside = _sign(element, "sepChr", "|").join(parts)
        return _sign(element, "begChr", "(") + inside + _sign(element, "endChr", ")")
    if name == "mfenced":
        return f"{element.get('open', '(')}{','.join(parts)}{element.get('close', ')')}"
    if name == "nary":
        limits = (
            sign + _grouped(part) for sign, part in zip("_^", parts[:-1], strict=False) if part
        )
        return f"{_sign(element, 'chr', '∫')}{''.join(limits)} {parts[-1]}"
    return _SEPARATORS.get(name, "").join(parts)


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _grouped(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"[-−]?[\d.]+|.|[^\W\d]+|\([^()]*\)", text) else f"({text})"


def _sign(element: Any, name: str, usual: str) -> str:
    found = element.find(f"{element.tag}Pr/{OFFICE}{name}")
    return usual if found is None else str(found.get(f"{OFFICE}val", usual))
