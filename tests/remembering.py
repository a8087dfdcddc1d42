"""What the tests of memory and search share."""

from support import install_plugin

from pi_gateway.gateway.testing import Call, eventually

TITLE = "Your notes from memory:"

# Two channels without a platform, on which anyone can write in any chat at no cost in time.
_CHANNELS = """
@hookimpl
def register_channels(self):
    links = self.links = {}

    class Open(Channel):
        settings = ChannelSettings(dmPolicy="open", groupPolicy="open", requireMention=False)
        patience = float("inf")

        def __init__(self, name):
            self.name = name

        async def run(self, link):
            links[self.name] = link
            link.alive()
            await anyio.sleep_forever()

        async def send(self, message):
            return "1"

    return [Open("red"), Open("blue")]

@hookimpl
def register_routes(self):
    async def say(request):
        said = await request.json()
        to = Address.parse(said["to"])
        sender = Sender(address=to, id=said["sender"], name=said["sender"].title(), **said["more"])
        incoming = Incoming(sender=sender, id=said["id"], text=said["text"])
        await self.links[to.channel].receive(incoming)
        return {}

    async def unsay(request):
        said = await request.json()
        await self.links["red"].deleted(Address.parse(said["to"]), said["id"])
        return {}

    handlers = {"/say": say, "/unsay": unsay}
    return [Route(path=p, method="POST", handle=h, response=dict) for p, h in handlers.items()]
"""


def memory(**settings):
    return {"plugins": {"config": {"memory": {"enabled": True, **settings}}}}


def remember(text, *replaces):
    return Call("remember", {"text": text, **({"replaces": replaces} if replaces else {})})


def forget(text):
    return Call("forget", {"text": text})


def search_history(query, **dates):
    return Call("search_history", {"query": query, **dates})


def found(gateway, query, **parameters):
    answer = gateway.http.get("/api/search", params={"q": query, **parameters})
    return answer.raise_for_status().json()["results"]


def notes_in(request):
    """Return the lines of notes that the model was sent."""
    sections = (text.partition(f"{TITLE}\n")[2] for text in request.texts("user"))
    return [line for each in sections for line in each.partition("\n\n")[0].splitlines()]


class Chats:
    """Starts a gateway with the channels red and blue, and writes to it as anyone."""

    def __init__(self, gateway, changes):
        self.gateway, self.count = gateway, 0
        install_plugin(gateway, "colours", _CHANNELS)
        gateway.configure(memory() | {"response": {"enabled": False}})
        gateway.start(changes)
        eventually(lambda: all(c["state"] == "connected" for c in gateway.status()["channels"]))

    def say(self, account, text, *steps, group="", **more):
        """Write as ``red:ann``, in her direct chat or in a group. Return the turn's result."""
        self.count += 1
        channel, _, sender = account.partition(":")
        chat = group or f"with-{sender}"
        self.gateway.model.expect(*steps, *(["ok"] if steps else []))
        body = {"to": f"{channel}:{chat}", "sender": sender, "id": str(self.count), "text": text}
        more["group"] = bool(group)
        self.gateway.http.post("/say", json=body | {"more": more}).raise_for_status()
        return self.gateway.result(f"{channel}:{chat.partition(':')[0]}:{self.count}")

    def reply(self, account, text, *steps, **where):
        return self.say(account, text, *steps, **where)["reply"]

    def notes(self, account, **where):
        """Return the notes that the model gets with a message, as one text."""
        self.gateway.model.expect("ok")
        self.say(account, "hello", **where)
        return "\n".join(notes_in(self.gateway.model.requests[-1]))

    def link(self, one, other):
        code = self.reply(one, "/memory link").split("`")[1].split()[-1]
        return self.reply(other, f"/memory link {code} yes")
