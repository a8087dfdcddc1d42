"""The gateway's own keys. Plugins declare theirs beside their code."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from ..command_patterns import read_pattern
from ..routing import DmScope
from .agents import Agents, Delegation, Roles, Tools, lists_tool
from .fields import (
    AnyCase,
    ChannelName,
    ConfigPath,
    HeaderSecret,
    Milliseconds,
    ModelName,
    Settings,
    Target,
    WebUrl,
)
from .operations import Budget, Guests, Logging, Metrics, Retention

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
MessageMode = Literal["follow-up", "steer", "interrupt"]


def _address_to_bind(name: str) -> str:
    named = {"loopback": "127.0.0.1", "localhost": "127.0.0.1", "lan": "0.0.0.0", "auto": "0.0.0.0"}
    try:
        return str(ip_address(named.get(name.lower(), name)))
    except ValueError:
        raise ValueError('expected "loopback", "lan" or an IP address') from None


Bind = Annotated[str, AfterValidator(_address_to_bind)]


class Auth(Settings):
    """How clients of the gateway's port authenticate."""

    mode: Annotated[Literal["token", "password", "off"], AnyCase] = "token"
    token: HeaderSecret | None = Field(None, description="Unset: one is generated and kept.")
    password: HeaderSecret | None = Field(None, description='The secret in mode "password".')
    allow_unauthenticated: bool = Field(False, description='Confirms mode "off".')

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.mode == "off" and not self.allow_unauthenticated:
            raise ValueError('mode "off" lets anyone run commands; set allowUnauthenticated too')
        if (self.mode == "password") != (self.password is not None):
            raise ValueError('mode "password" and a password only work together')
        return self


class ListenerSettings(Settings):
    """The daemon's HTTP port and who may use it, its log level, and its shutdown."""

    port: int = Field(52134, ge=0, le=65535, description="0 picks a free port.")
    bind: Bind = Field("127.0.0.1", description="loopback, lan or an IP address.")
    allowed_hosts: list[Annotated[str, AnyCase]] = Field(
        [], description="Host names accepted besides local ones."
    )
    log_level: Annotated[Literal["debug", "info", "warn", "error"], AnyCase] = "info"
    drain_timeout_ms: Milliseconds = Field(
        20_000, description="How long running turns may finish at shutdown."
    )
    auth: Auth = Field(default_factory=Auth)


class LocalModel(Settings):
    """A server that speaks OpenAI's chat completions, such as Ollama or llama.cpp."""

    base_url: WebUrl
    model: str = Field(min_length=1)
    api_key: SecretStr | None = None
    context_window: int = Field(32_768, gt=0)
    max_tokens: int = Field(8192, gt=0)
    images: bool = Field(False, description="Whether the model can see pictures.")


class RuntimeSettings(Settings):
    """The folders that pi uses in place of its defaults."""

    agent_dir: ConfigPath | None = Field(None, description="pi's settings folder.")
    package_dir: ConfigPath | None = None


def _command_pattern(text: str) -> str:
    read_pattern(text)
    return text


class Approvals(Settings):
    """The tools whose calls an owner has to approve, and how long a question waits."""

    tools: list[Annotated[str, AnyCase]] = Field(
        [], description='Need an owner\'s yes; "*" is all.'
    )
    allow: list[Annotated[str, AfterValidator(_command_pattern)]] = Field(
        [], description='Commands that need no question, such as "git status *".'
    )
    timeout_ms: Milliseconds = Field(300_000, description="How long any question stays open.")

    def cover(self, tool: str) -> bool:
        # Without send_message, the agent could not even say what it is waiting for.
        entries = [each for each in self.tools if each != "*" or tool != "send_message"]
        return lists_tool(entries, tool.lower())


class FailoverSettings(Settings):
    """The models to try, in order, when the agent's model fails."""

    primary: ModelName | None = Field(None, description="The same as agent.model.")
    fallbacks: list[ModelName] = []
    cooldown_ms: Milliseconds = Field(60_000, description="How long a model that failed rests.")


class Sandbox(Settings):
    """Whether pi runs in a sandbox, and what it can reach from there."""

    mode: Annotated[Literal["off", "all", "non-main"], AnyCase] = "off"
    readable: list[ConfigPath] = Field([], description="More to see than the system's programs.")
    writable: list[ConfigPath] = Field([], description="More to change than the workspace.")
    env: list[str] = Field([], description="More variables to pass in, by name.")
    command: list[str] = Field([], description="A wrapper to use in place of bubblewrap.")
    pi: list[str] = Field([], description="How to start pi inside that wrapper.")

    @model_validator(mode="after")
    def _not_off_by_accident(self) -> Self:
        if self.model_fields_set and "mode" not in self.model_fields_set:
            raise ValueError('say whether it is on: set mode to "all" or "off"')
        return self


class PoolSettings(Settings):
    """How many turns run at once, in which pi processes, and how long an idle session is kept."""

    min: int = Field(1, ge=0, le=256, description="pi processes kept warm; one if they are shared.")
    max: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Turns at once. Unset: 256, or 4 with a process for each or a local model.",
    )
    isolation: Annotated[Literal["shared", "process"], AnyCase] = Field(
        "shared", description="Whether conversations share a pi process or each has its own."
    )
    max_processes: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="pi processes in all. Unset: 8, plus max with a sandbox or isolation process.",
    )
    idle_timeout_ms: Milliseconds = Field(
        300_000, description="When an idle session or a spare process is ended."
    )

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max is not None and self.min > self.max:
            raise ValueError("min is larger than max")
        return self


class Segment(Settings):
    """A part of the system prompt in the user's own words."""

    id: str = Field(pattern=r"^[A-Za-z0-9_-]+$")
    text: str = Field(min_length=1)
    channels: list[ChannelName] = Field([], description="Empty: every channel.")


class AgentSettings(Settings):
    """How pi is run: its model, prompt, tools and limits. Every agent starts from these."""

    pi_cli_path: str | None = Field(None, description="The pi to run, by path or command name.")
    model: ModelName | None = Field(None, description="provider/model. Unset: pi's own default.")
    local_model: LocalModel | None = None
    thinking_level: Annotated[ThinkingLevel, AnyCase] | None = None
    runtime: RuntimeSettings = Field(default_factory=RuntimeSettings)
    workspace: ConfigPath | None = Field(None, description="The agent's working folder.")
    system_prompt: str | None = Field(None, description="Text or a file; replaces pi's prompt.")
    append_system_prompt: str = Field("", description="Text put ahead of the gateway's layers.")
    segments: list[Segment] = []
    gateway_prompts: dict[str, bool] = Field({}, description="Forces a layer on or off, by id.")
    extensions: list[ConfigPath] = []
    skills: list[ConfigPath] = []
    prompt_templates: list[ConfigPath] = []
    no_extensions: bool = False
    no_skills: bool = False
    no_prompt_templates: bool = False
    tools: Tools = Field(default_factory=Tools)
    model_failover: FailoverSettings = Field(default_factory=FailoverSettings)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    approvals: Approvals = Field(default_factory=Approvals)
    send_to: list[Target] = Field([], description="Other chats that send_message may reach.")
    message_mode: Annotated[MessageMode, AnyCase] = "follow-up"
    timeout_ms: Milliseconds = Field(120_000, description="Silence that counts as a hang.")
    tool_timeout_ms: Milliseconds = Field(3_600_000, description="The same while a tool runs.")
    stop_loops: bool = Field(True, description="Stop a turn that repeats itself or floods a chat.")
    pool: PoolSettings = Field(default_factory=PoolSettings)


class CompletionLimits(Settings):
    """The limits on plugins' plain model calls."""

    max_concurrent: int = Field(32, ge=1, le=1000, description="Plugins' model calls at once.")
    idle_timeout_ms: Milliseconds = Field(300_000, description="When their pi is ended.")


def _postgres_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("expected postgresql://...; leave it out for SQLite")
    return url


class StoreSettings(Settings):
    """The database that holds the gateway's state. Without a URL it is SQLite."""

    url: Annotated[SecretStr, AfterValidator(_postgres_url)] | None = Field(
        None, description="PostgreSQL, which makes the daemons that share it one gateway."
    )


class Session(Settings):
    """How direct chats are divided into conversations."""

    dm_scope: Annotated[DmScope, AnyCase] = "per-channel-peer"


class AudioSettings(Settings):
    """A server that speaks OpenAI's audio transcriptions."""

    provider: Annotated[Literal["groq", "openai"], AnyCase] | None = None
    base_url: WebUrl | None = Field(None, description="For any other server.")
    model: str | None = None
    api_key: HeaderSecret | None = None
    language: str | None = None
    timeout_seconds: float = Field(60, gt=0, le=3600)

    @model_validator(mode="after")
    def _has_a_server(self) -> Self:
        if not (self.provider or self.base_url):
            raise ValueError('set baseUrl, or provider to "groq" or "openai"')
        return self


class Media(Settings):
    """How attachments are handled on channels that have no settings of their own for it."""

    audio: AudioSettings | None = Field(None, description="Transcribes voice notes.")


class QueueSettings(Settings):
    """Whether waiting messages are merged into one turn, and how many may wait."""

    mode: Annotated[Literal["collect", "individual"], AnyCase] = "collect"
    max_per_session: int = Field(50, ge=1, description="Messages waiting in one conversation.")
    global_max_pending: int = Field(1000, ge=1, description="Unfinished messages in all.")


class Plugins(Settings):
    """Where plugins are found, which are off, and how long their hooks may take."""

    dirs: list[ConfigPath] = Field([], description="Folders that hold your own plugins.")
    disabled: list[str] = []
    hook_timeout_ms: Milliseconds = Field(5000, description="When a slow hook is skipped.")


class GatewayConfig(Settings):
    """The settings in pi-gateway.jsonc."""

    gateway: ListenerSettings = Field(default_factory=ListenerSettings)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    completions: CompletionLimits = Field(default_factory=CompletionLimits)
    agents: Agents = Field(default_factory=Agents)
    roles: Roles = Field(default_factory=Roles)
    delegation: Delegation = Field(default_factory=Delegation)
    store: StoreSettings = Field(default_factory=StoreSettings)
    budget: Budget = Field(default_factory=Budget)
    guests: Guests = Field(default_factory=Guests)
    session: Session = Field(default_factory=Session)
    queue: QueueSettings = Field(default_factory=QueueSettings)
    media: Media = Field(default_factory=Media)
    plugins: Plugins = Field(default_factory=Plugins)
    logging: Logging = Field(default_factory=Logging)
    metrics: Metrics = Field(default_factory=Metrics)
    retention: Retention = Field(default_factory=Retention)
    owners: list[Target] = Field([], description="Who is in charge, each as channel:sender.")
