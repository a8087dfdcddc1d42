"""What is known about mail providers, and the account that follows from the settings."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from .settings import EmailSettings, server_url

NEEDS_OAUTH = (
    "Outlook and Microsoft 365 accept only OAuth, which the gateway does not have; "
    "give the bot a mailbox at another provider"
)
_MICROSOFT = ("outlook.com", "hotmail.com", "live.com", "msn.com", "office365.com")
_APP_PASSWORD = "use an app password, which the account's security settings give"
_CODE = (
    "switch IMAP and SMTP on in the web mail's settings, and use the authorization code (授权码)"
)


@dataclass(frozen=True, slots=True)
class Provider:
    """A provider's servers and habits."""

    imap: str = ""
    smtp: str = ""
    advice: str = "many providers want an app password here, and IMAP switched on"
    """What to do when it refuses a password."""
    authserv_id: str = ""
    """The domain of the name in its Authentication-Results. Empty: those are not trusted."""
    spreads_results: bool = False
    """Whether it writes several such headers, with a result for DKIM and for DMARC every time."""
    replaces_ids: bool = False
    """Whether it gives the mail that it sends a Message-ID of its own."""


_BY_DOMAINS = {
    ("gmail.com", "googlemail.com"): Provider(
        "imap.gmail.com",
        "smtp.gmail.com",
        f"turn on 2-Step Verification and {_APP_PASSWORD}",
        "mx.google.com",
    ),
    ("icloud.com", "me.com", "mac.com"): Provider(
        "imap.mail.me.com", "smtp.mail.me.com:587", _APP_PASSWORD, "icloud.com", True
    ),
    ("fastmail.com", "fastmail.fm"): Provider(
        "imap.fastmail.com", "smtp.fastmail.com", _APP_PASSWORD, "messagingengine.com", True
    ),
    ("yahoo.com",): Provider(
        "imap.mail.yahoo.com", "smtp.mail.yahoo.com", _APP_PASSWORD, "yahoo.com"
    ),
    ("aol.com",): Provider("imap.aol.com", "smtp.aol.com", _APP_PASSWORD, "yahoo.com"),
    ("qq.com", "foxmail.com"): Provider("imap.qq.com", "smtp.qq.com", _CODE, replaces_ids=True),
    ("163.com",): Provider("imap.163.com", "smtp.163.com", _CODE),
    ("126.com",): Provider("imap.126.com", "smtp.126.com", _CODE),
    ("yeah.net",): Provider("imap.yeah.net", "smtp.yeah.net", _CODE),
}


@dataclass(frozen=True, slots=True)
class Server:
    """Where an IMAP or SMTP server is."""

    host: str
    port: int
    begins_with_tls: bool

    @property
    def needs_starttls(self) -> bool:
        """Whether the connection has to be upgraded. Only loopback may stay in plain text."""
        try:
            return not (self.begins_with_tls or ip_address(self.host).is_loopback)
        except ValueError:
            return not (self.begins_with_tls or self.host == "localhost")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Account:
    """The bot's mailbox, with all that the settings leave to its provider filled in."""

    address: str
    username: str
    password: str = field(repr=False)
    folder: str
    imap: Server
    smtp: Server
    provider: Provider
    authserv_id: str
    verifies_senders: bool


def is_within(name: str, domain: str) -> bool:
    """Return whether a host name is a domain or lies under it."""
    return bool(domain) and f".{name}".endswith(f".{domain}")


def is_microsoft(name: str) -> bool:
    """Return whether a host or a mail address is Outlook's."""
    return any(is_within(name.rpartition("@")[2], each) for each in _MICROSOFT)


def provider_of(address: str) -> Provider:
    """Return the provider of an address, which has no servers if it is unknown."""
    domain = address.rpartition("@")[2]
    return next((each for names, each in _BY_DOMAINS.items() if domain in names), Provider())


def account_of(settings: EmailSettings) -> Account:
    """Return the account that the settings describe. Raises ValueError if they lack something."""
    if not (settings.address and settings.password):
        raise ValueError("set address and password, or run `pi-gateway channel login email`")
    usual = provider_of(settings.address)
    imap, smtp = settings.imap or usual.imap, settings.smtp or usual.smtp
    if not (imap and smtp):
        unknown = "set imap and smtp, since the servers of this address are not known"
        raise ValueError(NEEDS_OAUTH if is_microsoft(settings.address) else unknown)
    reading = _server("imap", imap)
    if is_microsoft(reading.host):
        raise ValueError(NEEDS_OAUTH)
    # The server that holds the mail decides whose verdict is trusted, whatever the address.
    provider = next((p for p in _BY_DOMAINS.values() if p.imap == reading.host), Provider())
    return Account(
        address=settings.address,
        username=settings.username or settings.address,
        password=settings.password.get_secret_value(),
        folder=settings.folder,
        imap=reading,
        smtp=_server("smtp", smtp),
        provider=provider,
        authserv_id=provider.authserv_id if settings.authserv_id is None else settings.authserv_id,
        verifies_senders=settings.verify_senders,
    )


def _server(protocol: str, text: str) -> Server:
    url = urlsplit(server_url(protocol, text))
    return Server(url.hostname or "", url.port or 0, url.scheme != protocol)
