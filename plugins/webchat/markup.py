"""Rendering Markdown as the HTML that the page is given."""

from ...core import as_html


def html_of(markdown: str) -> str:
    # The page's policy forbids inline styles. A writer's own quotes are escaped, and cannot match.
    return as_html(markdown).replace(' style="text-align:', ' class="align-')
