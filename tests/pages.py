"""Steps in the web pages, for the tests in ``browser/``."""

import re

from forking import FastGateway

from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing.harness import eventually

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


def link_of(gateway):
    if isinstance(gateway, FastGateway):  # It prints no link.
        token = gateway.http.headers["Authorization"].removeprefix("Bearer ")
        return sign_in_link(str(gateway.http.base_url).rstrip("/"), token)
    return eventually(lambda: re.findall(r"Web chat: (\S+)", gateway.log))[-1]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def say(page, text):
    page.get_by_role("textbox").fill(text)
    page.get_by_role("textbox").press("Enter")


def replies(page):
    return page.locator(".agent .prose")


def double_tap(page, target, gap_ms=250):
    """Tap twice on the spot where a button is, whatever has moved there by the second tap."""
    target.click(trial=True)
    box = target.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    target.click()
    page.wait_for_timeout(gap_ms)
    page.mouse.click(*spot)
