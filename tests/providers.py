"""Pointing pi at the scripted model through each of the APIs that it speaks."""

import json

APIS = ("openai-completions", "openai-responses", "anthropic-messages")


def list_models(folder, model, **fields):
    """Give the pi of this home folder the models ``API/main`` and ``API/spare`` for every API.

    A thousand tokens cost $1 in, $2 out, $0.10 from the cache and $1.25 into it. ``fields``, such
    as ``contextWindow``, go to every model.
    """
    cost = {"input": 1000, "output": 2000, "cacheRead": 100, "cacheWrite": 1250}
    usual = {"contextWindow": 10**7, "input": ["text", "image"], "cost": cost}
    models = [{"id": id, **usual, **fields} for id in ("main", "spare")]
    providers = {
        api: {"baseUrl": model.url, "api": api, "apiKey": "x", "models": models} for api in APIS
    }
    (folder / ".pi/agent/models.json").write_text(json.dumps({"providers": providers}))


def use_api(gateway, api, *, failover=False, **fields):
    """Make ``API/main`` the agent's model, and with ``failover`` let ``API/spare`` take over.

    A running daemon can be moved from one API to the next, which is quicker than one for each.
    """
    list_models(gateway.folder, gateway.model, **fields)
    fallbacks = {"fallbacks": [f"{api}/spare"] if failover else []}
    gateway.configure(
        {"agent": {"localModel": None, "model": f"{api}/main", "modelFailover": fallbacks}}
    )
    return gateway
