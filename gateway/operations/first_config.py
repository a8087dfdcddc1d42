"""The commented config that `pi-gateway init` writes."""

import json
from dataclasses import dataclass, field
from string import Template
from typing import get_args

from pydantic import BaseModel, JsonValue, SecretStr

_TEXT = Template("""\
// Edits apply while the gateway runs. `pi-gateway config show` lists every setting.
// A value such as "$${NAME}" is read from the environment.
{
  "gateway": {
    // Only this machine can connect. `pi-gateway token` prints the token for HTTP clients.
    "port": 52134,
  },
  "agent": {
    // With no model named here, pi uses its own default. `pi-gateway login` signs in.
    $model
    // Whoever may chat can run commands as you, unless an owner has to agree first:
    // "approvals": { "tools": ["bash"] },
  },
  "channels": {
    // Anyone not in allowFrom gets at most a code for `pi-gateway pairing approve`.
    $channel
  },
  // Who may approve tools and change settings, each as "channel:id".
  "owners": $owners,
  "cron": {
    // Lets owners say "remind me at nine". Times are read in this zone, or else the machine's.
    "enabled": true,
    $timezone
  },
  "plugins": {
    "config": {
      // Brief progress messages, then one summary: no previews and no sign-off.
      "concise-mode": { "enabled": $concise },
      // Notes that outlast /new, and /search. Each list in "links" is one person's accounts,
      // where "token" is whoever uses the web chat, the terminal or the HTTP API.
      "memory": { "enabled": true, "links": $links },
    },
  },
}
""")


@dataclass
class Answers:
    """What the user told `pi-gateway init`. ``server`` is the URL of a local model's server."""

    model: str = ""
    server: str = ""
    platform: str = ""
    credentials: dict[str, JsonValue] = field(default_factory=dict, repr=False)
    owner: str = ""
    concise: bool = True
    timezone: str = ""


def credential_keys(settings: type[BaseModel]) -> dict[str, bool]:
    """Return the config keys of a platform's credentials, each with whether it is secret."""
    return {
        info.alias or name: is_secret
        for name, info in settings.model_fields.items()
        if (is_secret := _holds_secret(info.annotation)) or name.endswith("_id")
    }


def _holds_secret(kind: object) -> bool:
    return kind is SecretStr or any(map(_holds_secret, get_args(kind)))


def render(answers: Answers) -> str:
    owners = [answers.owner] if answers.owner else []
    block = {**answers.credentials, "allowFrom": owners}
    accounts = [f"{answers.platform}:{id}" for id in owners]
    return _TEXT.substitute(
        model=_model(answers),
        channel=_entry(answers.platform, block) if answers.platform else "// None yet.",
        owners=json.dumps(accounts, ensure_ascii=False),
        links=json.dumps([["token", each] for each in accounts], ensure_ascii=False),
        timezone=_timezone(answers),
        concise=json.dumps(answers.concise),
    )


def _model(answers: Answers) -> str:
    if answers.server:
        return _entry("localModel", {"baseUrl": answers.server, "model": answers.model})
    if answers.model:
        return _entry("model", answers.model)
    return '// "model": "anthropic/claude-sonnet-4-5",'


def _timezone(answers: Answers) -> str:
    if answers.timezone:
        return _entry("timezone", answers.timezone)
    return '// "timezone": "Asia/Shanghai",'


def _entry(key: str, value: object) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\n    ")
    return f"{json.dumps(key)}: {text},"
