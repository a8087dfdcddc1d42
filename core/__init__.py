"""The plugin API. What is listed in ``__all__`` is public; the submodules are not."""

from .activity import Activity, Wording
from .audience import Audience
from .channel import (
    Button,
    Channel,
    Held,
    Incoming,
    Link,
    MarkupRefused,
    Misconfigured,
    Outgoing,
    OutgoingFile,
    Press,
    RateLimited,
    Sender,
    Undeliverable,
    utf16_length,
)
from .chat_body import ChatBody
from .client import Client
from .clock import Clock
from .completion import Completion, CompletionFailed, Completions, Prompt
from .config.channels import ChannelSettings, ChatSettings, GroupRule
from .config.fields import (
    AnyCase,
    ChannelName,
    ConfigPath,
    HeaderSecret,
    Milliseconds,
    ModelName,
    PlatformId,
    PluginSettings,
    Settings,
    Target,
    WebUrl,
)
from .config.schema import AudioSettings, Bind
from .conversation_service import (
    ConversationDetails,
    ConversationError,
    Conversations,
    ConversationSummary,
    TranscriptEntry,
)
from .durations import Zone, seconds_in
from .events import Asked, Delta, Event, Reset, Said, Status, ToolDone, ToolUse
from .files import image_type, safe_name
from .history import Branch, Exchange, History
from .hookspecs import hookimpl
from .language import Language, Phrase, language_of
from .login import Login, LoginTerminal
from .messages import (
    API,
    HEARTBEAT_OK,
    Address,
    Attachment,
    Background,
    DeliveryState,
    Image,
    Message,
    Outcome,
    Quoted,
    Refused,
    Reply,
    ReplyKind,
    ResponseMode,
    Result,
    Turn,
    Usage,
)
from .notes import Note, NoteSource
from .plugin import (
    AgentTool,
    ChatCommand,
    Handler,
    Plugin,
    PluginContext,
    PreviewFilter,
    Route,
    Storage,
    ToAgent,
    ToolCall,
    Workspace,
)
from .proxies import ProxyUrl, proxy_for
from .questions import NO, YES, chosen_option
from .routing import MAIN_SESSION
from .search import Search, SearchHit, SearchQuery
from .sessions import Project, Sessions, SessionSummary
from .tasks import TaskFailed, TaskType
from .text.code import ends_in_code
from .text.dialect import Dialect, as_html, markdown_tree
from .text.quoting import escaped, fenced, printable
from .text.reasoning import ReasoningFilter, without_reasoning
from .text.splitting import Splitter
from .text.terms import QueryUnit, indexed_text, query_units
from .text.urls import find_urls
from .transcription import Transcriber
from .transcripts import ConversationListing, ConversationSetup, Entry, ToolRun, Transcripts
from .turn_watcher import TurnWatcher
from .validation import faults_in
from .views import View

__all__ = [
    "API",
    "HEARTBEAT_OK",
    "MAIN_SESSION",
    "NO",
    "YES",
    "Activity",
    "Address",
    "AgentTool",
    "AnyCase",
    "Asked",
    "Attachment",
    "Audience",
    "AudioSettings",
    "Background",
    "Bind",
    "Branch",
    "Button",
    "Channel",
    "ChannelName",
    "ChannelSettings",
    "ChatBody",
    "ChatCommand",
    "ChatSettings",
    "Client",
    "Clock",
    "Completion",
    "CompletionFailed",
    "Completions",
    "ConfigPath",
    "ConversationDetails",
    "ConversationError",
    "ConversationListing",
    "ConversationSetup",
    "ConversationSummary",
    "Conversations",
    "DeliveryState",
    "Delta",
    "Dialect",
    "Entry",
    "Event",
    "Exchange",
    "GroupRule",
    "Handler",
    "HeaderSecret",
    "Held",
    "History",
    "Image",
    "Incoming",
    "Language",
    "Link",
    "Login",
    "LoginTerminal",
    "MarkupRefused",
    "Message",
    "Milliseconds",
    "Misconfigured",
    "ModelName",
    "Note",
    "NoteSource",
    "Outcome",
    "Outgoing",
    "OutgoingFile",
    "Phrase",
    "PlatformId",
    "Plugin",
    "PluginContext",
    "PluginSettings",
    "Press",
    "PreviewFilter",
    "Project",
    "Prompt",
    "ProxyUrl",
    "QueryUnit",
    "Quoted",
    "RateLimited",
    "ReasoningFilter",
    "Refused",
    "Reply",
    "ReplyKind",
    "Reset",
    "ResponseMode",
    "Result",
    "Route",
    "Said",
    "Search",
    "SearchHit",
    "SearchQuery",
    "Sender",
    "SessionSummary",
    "Sessions",
    "Settings",
    "Splitter",
    "Status",
    "Storage",
    "Target",
    "TaskFailed",
    "TaskType",
    "ToAgent",
    "ToolCall",
    "ToolDone",
    "ToolRun",
    "ToolUse",
    "Transcriber",
    "TranscriptEntry",
    "Transcripts",
    "Turn",
    "TurnWatcher",
    "Undeliverable",
    "Usage",
    "View",
    "WebUrl",
    "Wording",
    "Workspace",
    "Zone",
    "as_html",
    "chosen_option",
    "ends_in_code",
    "escaped",
    "faults_in",
    "fenced",
    "find_urls",
    "hookimpl",
    "image_type",
    "indexed_text",
    "language_of",
    "markdown_tree",
    "printable",
    "proxy_for",
    "query_units",
    "safe_name",
    "seconds_in",
    "utf16_length",
    "without_reasoning",
]
