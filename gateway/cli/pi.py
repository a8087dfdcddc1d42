"""Commands about pi itself: the prompt that it is given, and its logins."""

import os
import sys

import click

from ...core.messages import API
from ...core.system_prompts import render
from ..base.proxies import adopt_proxies
from .base import config_file, config_option


@click.command()
@click.option("--channel", default=API, show_default=True, help="Whose prompt to print.")
@click.option("--agent", default="", help="Unset: the default agent.")
@config_option
def prompt(channel: str, agent: str) -> None:
    """Print the exact text appended to pi's system prompt, and each layer's size on stderr."""
    config, channel = config_file().load(), channel.lower()
    agents = config.settings.agents.by_id
    if agent and agent.lower() not in agents:
        raise click.UsageError(f"the agents are: {', '.join(agents)}")
    layers = config.layers(channel, agents.get(agent.lower()))
    sys.stdout.buffer.write(render(layers).encode())
    sys.stdout.flush()
    for layer in layers:
        click.echo(f"{layer.id}: {len(layer.text.encode())} bytes", err=True)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="[PROVIDER [--api-key | --no-browser]]")
@config_option
def login(arguments: tuple[str, ...]) -> None:
    """Sign in to a model provider, through pi's own login."""
    from ..base.logs import start_logging
    from ..config.snapshot import locate_pi
    from ..pi.proxies import with_proxies_for_pi

    start_logging()
    adopt_proxies()
    config = config_file().load()
    pi = locate_pi(config)
    if folder := config.settings.agent.runtime.agent_dir:
        os.environ["PI_CODING_AGENT_DIR"] = str(folder)
    if not arguments:
        question = "Provider (such as anthropic, openai, google, deepseek or openrouter)"
        arguments = (click.prompt(question),)
    os.execve(pi[0], [*pi, "auth", "login", *arguments], with_proxies_for_pi(os.environ))
