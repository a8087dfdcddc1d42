"""pi's calls to its provider behind a proxy."""

from proxy import Proxy, make_certificate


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
