"""The one reading of a provider's error: what kind it is, and what a person is told of it.

pi passes an error on as text, in a form that differs by provider. A status alone misleads, since
spent credit comes as 400, 402, 403 or 429. So the words are read first, and then the status.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from .language import Language, Phrase

ErrorKind = Literal["account", "rate", "outage", "hang", "overflow", "refused", "bad_request"]


class _Reading(NamedTuple):
    kind: ErrorKind
    cause: Phrase
    advice: Phrase


_LATER = Phrase("/retry tries again.", "发送 /retry 可以重试。")
_SIGN_IN = Phrase(
    "Run `pi-gateway login` on the gateway's machine, then send /retry.",
    "请在网关所在的机器上运行 `pi-gateway login`，然后发送 /retry。",
)
_REWORD = Phrase(
    "Put it another way, or choose another model with /model.",
    "请换一种说法，或用 /model 换一个模型。",
)
_CREDIT = _Reading(
    "account",
    Phrase("the model's account is out of credit or quota", "模型账户的余额或额度已用完"),
    Phrase(
        "Once it has more, or /model has chosen another, send /retry.",
        "充值或额度恢复后，或用 /model 换一个模型后，发送 /retry。",
    ),
)
_NO_LOGIN = _Reading(
    "account",
    Phrase("pi has no login or key for this model", "pi 没有这个模型的登录信息或密钥"),
    _SIGN_IN,
)
_LOGIN = _Reading(
    "account",
    Phrase("the provider did not accept the login or key", "模型服务不接受当前的登录信息或密钥"),
    _SIGN_IN,
)
_MODEL = _Reading(
    "account",
    Phrase("the provider does not offer this model here", "模型服务不向这个账户提供该模型"),
    Phrase("Choose another with /model, then send /retry.", "请用 /model 换一个，再发送 /retry。"),
)
_RATE = _Reading(
    "rate", Phrase("the model's provider is limiting requests", "模型服务正在限流"), _LATER
)
_OUTAGE = _Reading(
    "outage", Phrase("the model's provider is not available", "模型服务暂时不可用"), _LATER
)
_HANG = _Reading("hang", Phrase("the model did not respond", "模型没有响应"), _LATER)
_OVERFLOW = _Reading(
    "overflow",
    Phrase("that is more than the model can read at once", "内容超出了模型一次能读取的长度"),
    Phrase(
        "Ask for less at a time, or choose a larger model with /model.",
        "请分成几次来问，或用 /model 换一个更大的模型。",
    ),
)
# These two are raised by our own extension, for a model with a small window.
_LONG_MESSAGE = _OVERFLOW._replace(kind="refused")
_TINY_WINDOW = _Reading(
    "account",
    Phrase("the model's context window is too small for the agent", "模型的上下文窗口太小"),
    Phrase(
        "Raise it in the model's server and in `contextWindow`, or choose another with /model.",
        "请在模型服务和 `contextWindow` 中调大它，或用 /model 换一个模型。",
    ),
)
_PICTURE = _Reading(
    "refused",
    Phrase("the model's provider refused a picture", "模型服务拒绝了一张图片"),
    Phrase("Try another picture, or ask without it.", "请换一张图片，或者不带图片再问。"),
)
_CONTENT = _Reading(
    "refused",
    Phrase("the model's provider refused the content", "模型服务拒绝处理这些内容"),
    _REWORD,
)
_REQUEST = _Reading(
    "bad_request",
    Phrase("the model's provider rejected the request", "模型服务拒绝了这个请求"),
    _REWORD,
)
_DISK = _Reading(
    "bad_request",
    Phrase("the gateway's disk is full or cannot be written", "网关的磁盘已满或无法写入"),
    Phrase("Once that is mended, send /retry.", "问题解决后，请发送 /retry。"),
)

# The first that matches wins.
_WORDS = [
    # pi reports a failed write to its history as it does a failed model call.
    (_DISK, r"^E(NOSPC|DQUOT|FBIG|ROFS|IO|NOENT|ACCES): .*, (write|open)\b"),
    (_CONTENT, r"^refusal:"),
    (_LONG_MESSAGE, r"^The message alone is too long"),
    (_TINY_WINDOW, r"^The context window of \S+ is too small"),
    (_OUTAGE, r"ENOTFOUND|EAI_AGAIN|ECONNREFUSED|fetch failed"),  # Even while renewing a login.
    (_NO_LOGIN, r"^No API key|^No model selected|not configured"),
    # A single request that is over the limit for a whole minute will never get through.
    (_OVERFLOW, r"request too large for"),
    (_RATE, r"per.?minute|\b[RT]PM\b|too many tokens, please wait|^throttling error"),
    (
        _CREDIT,
        r"credit balance|insufficient.?(quota|balance|credit|funds)"
        r"|out of (\w+ )?(credit|budget|usage)"
        r"|(more|enough) credits|exceeded your current quota|quota.?exceeded|usage.?limit|billing"
        r"|spend(ing)? limit|arrearage|payment required|余额不足|欠费|额度|使用上限",
    ),
    (_RATE, r"rate.?limit|too many requests|resource.?exhausted|限流|频率|并发"),
    (
        _OVERFLOW,
        r"context.?(size|length|window)|(prompt|input) (is )?too long|prompt exceeds"
        r"|request_too_large|maximum prompt length|reduce the length|too many tokens|token limit"
        r"|(token count|tokens|input length).{0,60}(exceed|should be)|上下文|超长",
    ),
    (
        _MODEL,
        r"model.?not.?(found|supported)|(unknown|invalid|unsupported|no such) model"
        r"|model\b.{0,80}\b(does not exist|not found|decommissioned)|not a valid model"
        r"|model (is )?not (supported|available)|access to (the )?model|模型不存在"
        r"|model identifier|does not support tools",
    ),
    (
        _LOGIN,
        r"api.?key|authentication|unauthori[sz]ed|oauth|invalid_grant|token.{0,30}(expired|invalid)"
        r"|(organi[sz]ation|account).{0,30}(disabled|deactivated|suspended|verified)"
        r"|location is not supported|credentials",
    ),
    (_PICTURE, r"(?<![a-z])images?(?![a-z])|multimodal|图片"),
    (
        _CONTENT,
        r"content.?(filter|polic|management|exists risk)|usage polic|moderation|flagged|refusal"
        r"|model refused|safety|sensitive|prohibited_content|recitation|inappropriate|high risk"
        r"|敏感|不安全",
    ),
]
_PATTERNS = [(reading, re.compile(words, re.IGNORECASE)) for reading, words in _WORDS]
_STATUSES = {
    401: _LOGIN,
    402: _CREDIT,
    403: _LOGIN,
    404: _MODEL,
    408: _OUTAGE,
    409: _OUTAGE,
    413: _OVERFLOW,
    429: _RATE,
}
_SILENCE = re.compile(r"timed? ?out", re.IGNORECASE)
_PASSING = re.compile(
    r"overloaded|busy|capacity|unavailable|server.?error|internal.?error|api_error|upstream"
    r"|connect|network|socket|stream|terminated|closed|ECONNRESET|EPIPE"
    r"|(finish_reason|stopped with): error|try again|retry",
    re.IGNORECASE,
)
_STATUS = re.compile(r"(?:^|API error \()([45]\d\d)\b")
_PAGE = re.compile(r"<(!doctype|html|head|body)", re.IGNORECASE)
_MESSAGE = re.compile(r'"(?:message|detail|error)"\s*:\s*"((?:[^"\\]|\\.)*)')
_IDENTIFIER = re.compile(
    r"https?://\S+|\S+@\S+|\b(?:org|proj|sk|req|user|key)[-_][\w*.-]{4,}|\b(?=[\w-]*\d)[\w-]{20,}",
    re.ASCII,
)
_CHARACTERS_READ = 4000
_LONGEST_SUMMARY = 200


@dataclass(frozen=True, slots=True)
class ProviderError:
    """A failed model call. Its ``text`` may name the account, so that belongs in the log alone."""

    text: str
    status: int | None
    _reading: _Reading

    @classmethod
    def read(cls, text: str) -> Self:
        """Read the error that pi reports for a model call."""
        # The words of a proxy's error page say nothing about the request.
        words = _PAGE.split(text[:_CHARACTERS_READ])[0]
        status = int(found[1]) if (found := _STATUS.search(words)) else None
        return cls(text, status, _reading_of(words, status))

    @classmethod
    def hang(cls, seconds: float) -> Self:
        """Return the error of a provider that took a request and then stayed silent."""
        return cls(f"nothing happened for {seconds:g} s", None, _HANG)

    @property
    def kind(self) -> ErrorKind:
        return self._reading.kind

    @property
    def is_about_picture(self) -> bool:
        return self._reading is _PICTURE

    @property
    def is_about_disk(self) -> bool:
        """Whether the fault is this machine's, so that neither model nor content is to blame."""
        return self._reading is _DISK

    @property
    def may_pass(self) -> bool:
        """Whether the same request may well work later."""
        return self.kind in ("rate", "outage", "hang")

    @property
    def may_be_content(self) -> bool:
        """Whether one request's content can cause it, as with a firewall or a server's bug."""
        is_named = self._reading in (_RATE, _NO_LOGIN, _TINY_WINDOW)
        return not is_named and self.status in (None, 400, 403, 500, 502, 504)

    @property
    def fails_over(self) -> bool:
        """Whether the fault is the provider's or the account's, so that another model may work."""
        is_unknown = self.kind == "bad_request" and self.status is None
        return self.may_pass or self.kind == "account" or is_unknown

    def cause(self, language: Language) -> str:
        """Say what went wrong in our own words, which anyone may see."""
        return self._reading.cause(language) + (f" (HTTP {self.status})" if self.status else "")

    def advice(self, language: Language) -> str:
        return self._reading.advice(language)

    def redacted(self, redact: Callable[[str], str]) -> Self:
        return replace(self, text=redact(self.text))

    def describe(self) -> str:
        """Return the status, the cause and the summary as one line in English, for a plugin.

        A plugin may show it in a chat, so nothing that is said about the account is in it.
        """
        words = f"{self.status or ''} {self._reading.cause('en')}".strip()
        return f"{words}: {self.summary}" if self.summary and self.kind != "account" else words

    @property
    def summary(self) -> str:
        """The provider's own message on one line, without JSON, markup, addresses or ids."""
        words = _PAGE.split(self.text[:_CHARACTERS_READ])[0]
        if found := _MESSAGE.search(words):
            words = found[1].replace("\\n", " ").replace("\\", "")
        elif self._reading is _NO_LOGIN:  # pi's advice is to type /login, which a chat cannot.
            return ""
        elif status := _STATUS.search(words):
            words = words[status.end() :].lstrip("): ")
        words = _IDENTIFIER.sub("…", words.partition("{")[0].partition("stack=")[0])
        return " ".join(words.split())[:_LONGEST_SUMMARY]


def _reading_of(words: str, status: int | None) -> _Reading:
    if status and status > 500:
        return _OUTAGE
    if found := next((reading for reading, each in _PATTERNS if each.search(words)), None):
        return found
    if status:
        return _OUTAGE if status == 500 else _STATUSES.get(status, _REQUEST)
    if _SILENCE.search(words):
        return _HANG
    return _OUTAGE if _PASSING.search(words) else _REQUEST
