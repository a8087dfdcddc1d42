"""Signing in by a QR code, which makes a bot for the WeChat account that scans it."""

from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import anyio

from ...core import Login, LoginTerminal, Misconfigured
from .api import LOG_IN, ApiError, BotApi, Json
from .settings import WeChatSettings

_CODES = 3
_SECONDS_FOR_EACH_CODE = 300
_FAILURES_IN_A_ROW = 5
_PAUSE_SECONDS = 1

_SCAN = "请用手机微信扫描二维码。 Scan this code with WeChat on your phone."
_CONFIRM = "已扫码，请在手机上确认。 Scanned. Now confirm on your phone."
_DIGITS = "请输入手机上显示的数字 Type the digits that your phone shows"
_WRONG_DIGITS = "数字不对，请重新输入 Those digits do not match; type them again"
_ALREADY = "这个微信已经连接，登录保持不变。 This account is already connected, so its login stays."
_WRITE_FIRST = (
    "请先在微信里给机器人发一条消息，它才能给你发消息。 "
    "Write to the bot in WeChat first; it cannot write to you before that."
)
_CODE_ENDED = {
    "expired": "二维码已过期。 The code has expired.",
    "verify_code_blocked": "数字输错的次数太多。 The digits were wrong too many times.",
}


async def log_in(terminal: LoginTerminal, settings: WeChatSettings) -> Login:
    """Show QR codes until one is confirmed. Raises Misconfigured if none is."""
    async with aclosing(BotApi(settings)) as api:
        # The server gives no new token to an account whose token it is shown.
        known = [api.token] if await _is_signed_in(api) else []
        for _ in range(_CODES):
            match await api.new_qr_code(settings.login_url, known):
                case {"qrcode": str(code), "qrcode_img_content": str(content)}:
                    terminal.say(_SCAN)
                    terminal.show_qr(content)
                case _:
                    raise Misconfigured("the server gave no QR code; check loginUrl")
            answer: Json = {"status": "expired"}
            with anyio.move_on_after(_SECONDS_FOR_EACH_CODE):
                answer = await _outcome(api, terminal, settings.login_url, code)
            if ended := _CODE_ENDED.get(answer["status"]):
                terminal.say(ended)
            elif answer["status"] == "binded_redirect" and known:
                terminal.say(_ALREADY)
                return Login({})
            else:
                login = _login_in(answer, settings.login_url)
                terminal.say(_WRITE_FIRST)
                return login
    raise Misconfigured(f"none of {_CODES} codes was confirmed (扫码未完成); {LOG_IN} again")


async def _is_signed_in(api: BotApi) -> bool:
    with suppress(Misconfigured, ApiError, OSError):
        await api.call("msg/notifystart")
        return True
    return False


async def _outcome(api: BotApi, terminal: LoginTerminal, root: str, code: str) -> Json:
    """Follow one code until it is confirmed or of no more use, and return that last answer."""
    digits, before, failures = "", None, 0
    while True:
        try:
            answer, failures = await api.qr_status(root, code, digits), 0
        except TimeoutError:
            continue
        except ConnectionError:
            if (failures := failures + 1) == _FAILURES_IN_A_ROW:
                raise
            await anyio.sleep(_PAUSE_SECONDS)
            continue
        match status := answer.get("status"):
            case "confirmed" | "binded_redirect" | "expired" | "verify_code_blocked":
                return answer
            case "need_verifycode":
                digits = await terminal.ask(_WRONG_DIGITS if digits else _DIGITS)
            case _ if status == before:
                await anyio.sleep(_PAUSE_SECONDS)
            case "scaned":
                digits = ""
                terminal.say(_CONFIRM)
            case "scaned_but_redirect" if host := answer.get("redirect_host"):
                root = f"{urlsplit(root).scheme}://{host}"
        before = status


def _login_in(answer: Json, login_url: str) -> Login:
    if not (isinstance(token := answer.get("bot_token"), str) and token):
        raise Misconfigured(
            f"WeChat gave no token (微信没有返回令牌); remove the bot in WeChat, and {LOG_IN} again"
        )
    base_url = str(answer.get("baseurl") or login_url)
    if not base_url.startswith(("https://", f"{urlsplit(login_url).scheme}://")):
        raise Misconfigured(f"WeChat named a server that is not reached by https; {LOG_IN} again")
    return Login({"botToken": token, "baseUrl": base_url}, str(answer.get("ilink_user_id") or ""))
