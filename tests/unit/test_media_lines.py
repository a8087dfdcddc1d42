import pytest

from pi_gateway.core.text.media_lines import MediaLineFilter, take_media


def previews(text):
    """Return what is shown of a text, for several sizes of the pieces that it streams in."""
    cuts = ([text[at : at + size] for at in range(0, len(text), size)] for size in (1, 2, 5, 9999))
    return {"".join(map(MediaLineFilter().feed, pieces)) for pieces in cuts}


@pytest.mark.parametrize("path", ["chart.png", "out/__init__.py", "/tmp/रिपोर्ट 2.pdf"])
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


@pytest.mark.parametrize(
    "line",
    [
        "- **MEDIA:** TV and radio.",
        "**MEDIA:** television",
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
