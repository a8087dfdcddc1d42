"""Signing in with a password, and `pi-gateway channel login matrix`."""

from contextlib import aclosing, suppress

from pydantic import ValidationError

from ...core import Login, LoginTerminal, Misconfigured, RateLimited
from .api import Homeserver, Json, Rejected
from .settings import MatrixSettings
from .signing import SigningKey, publish_identity, published_keys


def _password_auth(user: str, password: str) -> Json:
    identifier = {"type": "m.id.user", "user": user}
    return {"type": "m.login.password", "identifier": identifier, "password": password}


async def sign_in(api: Homeserver, password: str, device: str = "") -> str:
    """Give ``api`` a token for a device, by default a new one, and return that device's id."""
    api.token = ""
    request = _password_auth(api.user, password) | {"initial_device_display_name": "pi-gateway"}
    try:
        answer = await api.post("/login", request | ({"device_id": device} if device else {}))
    except Rejected as error:
        raise Misconfigured(
            f"the homeserver refuses the login: {error}; check the user id and the password, "
            "or set accessToken if the account has no password"
        ) from None
    api.token = answer["access_token"]
    check_user(api, answer)
    return str(answer["device_id"])


def check_user(api: Homeserver, answer: Json) -> None:
    """Raise Misconfigured unless an answer is about the account that the settings name."""
    if (user := answer.get("user_id")) != api.user:
        raise Misconfigured(f"the credentials are those of {user}; give that as the user id")


async def log_in(terminal: LoginTerminal, settings: MatrixSettings) -> Login:
    """Ask for an account, make a new device on it, and return the keys for the config."""
    terminal.say("Use an account that is only for the bot.")
    url = await terminal.ask("The homeserver's URL", default=settings.homeserver or "")
    user = await terminal.ask("The bot's user id, as @bot:example.org", default=settings.user_id)
    place = {"homeserver": url if "://" in url else f"https://{url}", "userId": user}
    try:
        MatrixSettings.model_validate(place | {"enabled": False})
    except ValidationError as error:
        raise Misconfigured(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    password = await terminal.ask("Its password", secret=True)
    async with aclosing(Homeserver(place["homeserver"].rstrip("/"), user)) as api:
        try:
            await sign_in(api, password)
        except RateLimited as limit:
            raise Misconfigured(f"too many logins; try again in {limit.seconds:.0f} s") from None
        key = await _signing_key(terminal, api, settings, password)
    keys = {"accessToken": api.token, "password": None}
    return Login(place | keys | ({"crossSigningKey": key.secret} if key else {}))


async def _signing_key(
    terminal: LoginTerminal, api: Homeserver, settings: MatrixSettings, password: str
) -> SigningKey | None:
    """Return a new key to sign the bot's devices with, or None to leave the config's as it is."""
    published, own = await published_keys(api), settings.cross_signing_key
    if own and SigningKey(own.get_secret_value()).public == published.signing_key:
        return None
    if published.has_identity:
        terminal.say(
            "The account has a cross-signing identity, and the config lacks its key. Unless it is "
            "replaced, apps warn of the bot's device or keep their keys from it. If it is, the "
            "account's other devices become unverified, and its contacts are told of the change."
        )
        if (await terminal.ask("Replace it? yes or no", default="no")).lower() not in ("y", "yes"):
            return None
    key = SigningKey()
    try:
        await publish_identity(api, key)
        return key
    except Rejected as challenge:
        auth = _password_auth(api.user, password) | {"session": challenge.body.get("session")}
    with suppress(Rejected):
        await publish_identity(api, key, auth)
        return key
    terminal.say(
        "The homeserver refused the identity, so the bot's device stays unsigned. Allow a reset of "
        "the identity on the homeserver's account page, and log in again."
    )
    return None
