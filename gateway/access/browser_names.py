"""A readable name for a browser, from its User-Agent header."""

import re

# Each claims to be the ones after it too, so the order matters.
_BROWSERS = {
    "WeChat": r"MicroMessenger/",
    "Edge": r"Edg(?:A|iOS)?/",
    "Opera": r"OPR/",
    "Samsung Internet": r"SamsungBrowser/",
    "Firefox": r"Firefox/|FxiOS/",
    "Chrome": r"Chrome/|CriOS/",
    "Safari": r"AppleWebKit/",
}
_SYSTEMS = {
    "iPhone": r"iPhone",
    "iPad": r"iPad",
    "Android": r"Android",
    "Windows": r"Windows",
    "ChromeOS": r"CrOS",
    "Mac": r"Macintosh",
    "Linux": r"Linux",
}


def browser_name(user_agent: str) -> str:
    """Return a name such as "Firefox · Linux" or "curl". It is empty if the header says nothing."""

    def first(patterns: dict[str, str]) -> str:
        return next((name for name, each in patterns.items() if re.search(each, user_agent)), "")

    program = re.match(r"[\w.-]{1,40}", user_agent, re.ASCII)
    return " · ".join(filter(None, (first(_BROWSERS) or (program and program[0]), first(_SYSTEMS))))
