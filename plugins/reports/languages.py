"""Which languages a report's sources are in, and whether a search query can match them."""

import re
from collections import Counter
from collections.abc import Sequence

from .sources.passage import Passage

_MOST_LANGUAGES = 3
_PASSAGES_SAMPLED = 20
"""Of each source."""
_CHARACTERS_SAMPLED = 400
_SMALLEST_SHARE = 0.1
"""The share of a source's passages that makes a language one of its own."""

# Japanese comes before Chinese, whose characters it has too.
_SCRIPTS = {
    "Japanese": "[\u3040-\u30ff]",
    "Chinese": "[\u3400-\u9fff]",
    "Korean": "[\uac00-\ud7af]",
    "Ukrainian": r"\w*[іїєґ]\w*",
    "Russian": "[\u0400-\u04ff]{2,}",
    "Greek": "[\u0370-\u03ff]{2,}",
    "Hebrew": "[\u0590-\u05ff]+",
    "Arabic": "[\u0600-\u06ff]+",
    "Hindi": "[\u0900-\u097f]+",
    "Thai": "[\u0e00-\u0e7f]{1,4}",
}
_SAME_SCRIPT = {"Japanese": "Chinese", "Ukrainian": "Russian"}
_COMMON_WORDS = {
    "English": "the of and to is in that for with was are it",
    "German": "der die und das ist von mit nicht den für auf wurde im",
    "French": "le les des et est une dans pour du qui sur au en un la",
    "Spanish": "el los las y es una por con del para se fue sus su en un la",
    "Portuguese": "os não uma com do da em ao dos foi são",
    "Italian": "il di che è per della gli non sono nel dei",
    "Polish": "w się nie na że jest oraz przez roku dla",
    "Swedish": "och att är för på av som med till har",
    "Turkish": "ve bir bu için ile olarak daha olan göre",
    "Indonesian": "yang dan di ini dengan untuk dari pada tidak",
    "Vietnamese": "của và là các có trong được năm không",
    "Dutch": "het een van en dat niet voor zijn op met werd",
}
_LATIN_WORD = re.compile(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")


def language_in(text: str) -> str:
    """Return the English name of a text's language, or nothing if it has no words.

    Latin letters count as English unless the common words of another language show.
    """
    words = [each.lower() for each in _LATIN_WORD.findall(text)]
    for language, script in _SCRIPTS.items():
        # Texts in every script borrow English names and commands.
        if (count := len(re.findall(script, text))) and count * 4 >= len(words):
            return language
    counts = {
        language: len(set(common.split()).intersection(words))
        for language, common in _COMMON_WORDS.items()
    }
    likeliest = max(counts, key=lambda language: counts[language])
    return likeliest if counts[likeliest] > 1 else "English" if words else ""


def languages_of(passages: Sequence[Passage]) -> list[str]:
    """Return the languages that sources are in, three at most, the commonest first."""
    sources: dict[str, list[Passage]] = {}
    for passage in passages:
        sources.setdefault(passage.source, []).append(passage)
    weights = Counter[str]()
    for own in sources.values():
        sample = own[:: len(own) // _PASSAGES_SAMPLED + 1]
        found = Counter(language_in(each.text[:_CHARACTERS_SAMPLED]) for each in sample)
        for language, count in found.items():
            if language and count >= _SMALLEST_SHARE * len(sample):
                weights[language] += count * len(own) // len(sample)
    return [language for language, _ in weights.most_common(_MOST_LANGUAGES)]


def are_in(queries: Sequence[str], language: str) -> bool:
    """Return whether queries are in a language's script, as far as a few words can show."""
    found = set(map(language_in, queries)) - {""}
    if language in _COMMON_WORDS:
        return found <= _COMMON_WORDS.keys()
    own = {language, _SAME_SCRIPT.get(language, language)}
    # Some of them may be only a name in Latin letters, which stays as it is.
    return bool(found & own) and found <= own | _COMMON_WORDS.keys()
