"""pi's calls to its provider behind a proxy."""

from proxy import Proxy, make_certificate
from support import bash


def test_local_model_is_reached_directly_and_another_through_a_lone_socks_proxy(gateway, model):
    with Proxy(*make_certificate(gateway.folder)) as proxy:
        proxy.login = "me:a-proxy-password!"
        url = f"socks://{proxy.login}@{proxy.address}/"
        gateway.environment |= {"ALL_PROXY": url, "NODE_EXTRA_CA_CERTS": proxy.certificate}
        # The password is thereby a secret of the config, which must not cost pi its proxy.
        gateway.start({"media": {"audio": {"baseUrl": f"http://{proxy.login}@audio.test"}}})
        assert gateway.chat("near")["reply"] == "echo: near" and not proxy.asked
        gateway.configure({"agent": {"localModel": {"baseUrl": proxy.publish("model", model.url)}}})
        assert gateway.chat("far")["reply"] == "echo: far"
        assert set(proxy.asked) == {("socks", "model.proxied.test")}


def test_local_model_works_beside_a_proxy_variable_that_cannot(gateway, model):
    gateway.environment["ALL_PROXY"] = "socks4://me:a-proxy-password@127.0.0.1:1"
    model.expect(bash("echo $all_proxy$HTTP_PROXY"), "done")
    assert gateway.start().chat("near")["reply"] == "done"
    assert model.requests[-1].results == [gateway.environment["ALL_PROXY"] + "\n"]
    assert "ALL_PROXY cannot be used" in gateway.log and "a-proxy-password" not in gateway.log
