"""One script drives real pi through each of the scripted model's APIs."""

from providers import APIS, use_api

from pi_gateway.gateway.testing import Call, Fail, Say


def test_one_script_reads_and_answers_the_same_on_every_api(gateway, model):
    use_api(gateway, APIS[0]).start()
    for api in APIS:
        use_api(gateway, api, failover=True)
        calls = [Call("bash", {"command": f"printf {word}"}) for word in ("one", "two")]
        model.expect(Say("Looking.", calls, thinking="Hm."), Fail(401), Say(["Fou", "nd."]))
        assert gateway.chat("look", sessionKey=api)["messages"][-1] == "Found."
        request = model.requests[-1]
        assert ("input" in request.body, "system" in request.body) == (
            api == "openai-responses",
            api == "anthropic-messages",
        )
        assert request.body["model"] == "spare"
        assert "[NO_REPLY]" in request.system and {"bash", "send_message"} <= {*request.tools}
        failed = model.requests[-2]
        assert (failed.said, failed.results) == (["look"], ["one", "two"])
        assert failed.texts("assistant") == ["Looking."]
