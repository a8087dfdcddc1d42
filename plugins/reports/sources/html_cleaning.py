"""Making a page's text say what a person sees, before its main text is extracted."""

import re
from typing import Any

from .blocks import one_line
from .equations import equation_text
from .superscripts import NOTE, note_mark, raised

_UNSHOWN = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|line-through"
    r"|(?<![\w-])(?:font-size|opacity)\s*:\s*0(?:px|pt|em)?\s*(?:;|!|$)",
    re.IGNORECASE,
)
_RAISED = re.compile(
    r"vertical-align\s*:\s*super|position\s*:\s*relative\s*;\s*top\s*:\s*-[\d.]+(?:pt|px|em)",
    re.IGNORECASE,
)
_SIMPLE_SELECTOR = re.compile(r"(\w*)([.#][\w-]+)")
_MARK = re.compile(r"[\[(]?(?:注 ?)?(\d{1,3}|[a-z]|[*†‡]+)[\])]?")
_LONGEST_NOTE = 1000


def clean(tree: Any) -> dict[str, str]:
    """Drop hidden and struck-out text, and mark superscripts. Return the footnotes, by mark."""
    rules = _style_rules(tree)
    _write_equations(tree)
    for element in tree.xpath("//body//*"):
        style = _style(element, rules)
        is_struck = element.tag in ("del", "s", "strike", "script", "style", "template", "rt")
        is_hidden = element.get("hidden") not in (None, "until-found") or _UNSHOWN.search(style)
        if (is_struck or is_hidden) and not _is_only_set_up_hidden(element, style):
            _hide(element, keeps_place=not element.get("hidden") and "display" not in style)
        elif element.tag in ("span", "font", "a") and _RAISED.search(style):
            element.tag = "sup" if len(element.text_content()) <= 6 else element.tag
    notes = _linked_notes(tree)
    for element in reversed(tree.xpath("//sup | //sub")):
        text = element.text_content()
        _replace(element, raised(text) if element.tag == "sup" and not NOTE.search(text) else text)
    return notes


def _style_rules(tree: Any) -> dict[str, str]:
    """Return the page's own rules for single classes and ids, apart from those under @media."""
    rules: dict[str, str] = {}
    sheets = (each.text or "" for each in tree.iter("style") if each.get("media") != "print")
    css = re.sub(r"/\*(?:(?!/\*).)*?\*/", "", "".join(sheets), flags=re.DOTALL)
    opened: list[str] = []
    for text, brace in re.findall(r"([^{}]*)([{}]|$)", css):
        if brace == "{":
            opened.append(text.rpartition(";")[2])
        elif opened:
            for selector in map(str.strip, opened.pop().split(",")):
                if not opened and _SIMPLE_SELECTOR.fullmatch(selector):
                    rules[selector] = f"{rules.get(selector, '')};{text}"[-1000:]
                elif "display" in text and "none" not in text:
                    # Shown at some widths or in some states, so it is not hidden for good.
                    for name in re.findall(r"[.#][\w-]+", selector.rpartition(" ")[2]):
                        rules[f"shown {name}"] = ""
    return rules


def _style(element: Any, rules: dict[str, str]) -> str:
    names = [f".{name}" for name in element.get("class", "").split()] + [f"#{element.get('id')}"]
    names = [name for name in names if f"shown {name}" not in rules] if rules else []
    found = (rules.get(tag + name, "") for name in names for tag in ("", element.tag))
    return ";".join([*found, element.get("style", "")])


def _is_only_set_up_hidden(element: Any, style: str) -> bool:
    """Return whether an element is a page's content that a script or its children's styles show."""
    if "line-through" in style or not len(element):
        return False
    is_content = element.get("id") == "js_content" or element.get("role") == "tabpanel"
    holds_article = next(element.iter("article", "main", "h1"), None) is not None
    return is_content or holds_article or ("font-size" in style and "display" not in style)


def _hide(element: Any, keeps_place: bool) -> None:
    if element.tag in ("td", "th") and keeps_place and element.get("hidden") is None:
        element.text, element[:] = "", []
    elif element.getparent() is not None:
        element.drop_tree()


def _write_equations(tree: Any) -> None:
    for formula in tree.xpath("//math"):
        # KaTeX, MathJax and Wikipedia hide the MathML, and draw the same formula beside it.
        wrappers = formula.xpath(
            "ancestor::*[@class='katex' or contains(@class, 'mwe-math-element')"
            " or self::mjx-container]"
        )
        _replace(wrappers[0] if wrappers else formula, one_line(equation_text(formula)))
    for script in tree.xpath("//script[starts-with(@type, 'math/tex')]"):
        _replace(script, f"${script.text or ''}$")


def _linked_notes(tree: Any) -> dict[str, str]:
    """Turn raised links to the page's own footnotes into note marks, and take those notes out."""
    targets = {each.get("id"): each for each in tree.xpath("//body//*[@id]")}
    notes: dict[str, str] = {}
    taken: dict[Any, str] = {}
    links = "//a[contains(@href, '#')][ancestor::sup or sup or @role='doc-noteref' or {}]"
    for link in tree.xpath(links.format("contains(@class, 'footnote-ref')")):
        mark = _MARK.fullmatch(link.text_content().strip())
        if not mark:
            continue
        target = targets.get(link.get("href").partition("#")[2])
        if target is not None and target.tag in ("a", "span", "sup"):
            target = next(target.iterancestors("p", "li"), None)
        if (
            target is not None
            and mark[1] not in notes
            and len(target.text_content()) < _LONGEST_NOTE
        ):
            is_link_back = any(each is target or each in taken for each in link.iterancestors())
            if not is_link_back and (target.sourceline or 0) >= (link.sourceline or 0):
                taken[target], notes[mark[1]] = mark[1], ""
        _replace(link, note_mark(mark[1]))
    for target, name in taken.items():
        for element in target.xpath(".//sup"):
            _replace(element, raised(element.text_content()))
        opening = rf"^\W*(?:note )?{re.escape(name)}(?:[\]).:⸣]+(?!\d)| (?=[A-Z]))|^[\^↑ ]+"
        notes[name] = re.sub(opening, "", one_line(target.text_content())).strip("↩︎ ")
        _hide(target, keeps_place=True)
    return notes


def _replace(element: Any, text: str) -> None:
    if element.getparent() is not None:
        element.clear(keep_tail=True)
        element.text = text
        element.drop_tag()
