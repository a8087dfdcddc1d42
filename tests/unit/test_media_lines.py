import pytest

from pi_gateway.core.text.media_lines import MediaLineFilter, take_media


def previews(text):
    """Return what is shown of a text, for several sizes of the pieces that it streams in."""
    cuts = ([text[at : at + size] for at in range(0, len(text), size)] for size in (1, 2, 5, 9999))
    return {"".join(map(MediaLineFilter().feed, pieces)) for pieces in cuts}


@pytest.mark.parametrize("path", ["a.PNG", "out/__init__.py", "/tmp/रिपोर्ट 2.pdf", "./a.stl"])
@pytest.mark.parametrize(
    "form",
    [
        "**MEDIA:{}**",
        "**MEDIA:** {}",
        "**MEDIA:**{}",
        "**MEDIA**: `{}`",
        "MEDIA: **{}**",
        "`MEDIA:{}`",
        "_MEDIA:{}_",
        "- MEDIA:{}",
        "  * **`MEDIA: {}`** \r",
        "2. MEDIA:{}",
    ],
)
def test_styled_line_sends_its_file_and_is_never_previewed(form, path):
    text = f"Here.\n{form.format(path)}\nDone."
    assert take_media(text) == ("Here.\nDone.", [path])
    assert previews(text) == {"Here.\nDone."}


def test_bare_line_takes_any_path_and_backticks_allow_spaces():
    text = "MEDIA:Makefile\nMEDIA: my notes.org\n- MEDIA: `my chart.png`"
    assert take_media(text) == ("", ["Makefile", "my notes.org", "my chart.png"])


@pytest.mark.parametrize(
    "line",
    [
        "- **MEDIA:** TV and radio.",
        "**MEDIA:** television",
        "- **MEDIA:** Coverage by nytimes.com",
        "- **MEDIA:** nytimes.com",
        "- **MEDIA:** see the chart in report.pdf",
        "- **MEDIA:** 电视和广播，详见报告.pdf",
        "- MEDIA: https://example.org/a.png",
        "- MEDIA: /r/news",
        "- MEDIA: /tmp/a.png is older than b.png",
        "1. MEDIA: budget is 2.5",
        "- MEDIA:none",
        "`MEDIA:path`",
        "`MEDIA:<name>.png`",
        "**MEDIA:**",
        "`MEDIA:a.png` sends a.png",
        "- **Media**",
        "12",
        "- MEDIA: " + "long " * 300 + "a.png",
    ],
)
def test_line_that_names_no_file_stays(line):
    text = f"{line}\nDone."
    assert take_media(text) == (text, [])
    assert previews(text) == {text}
