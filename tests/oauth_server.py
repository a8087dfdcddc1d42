"""An OAuth server that accepts each refresh token once, and an MCP server behind it."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

PROVIDER = """
export default function (pi) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const limits = { contextWindow: 100000, maxTokens: 1000 };
  pi.registerProvider("club", {
    baseUrl: "MODEL",
    api: "openai-completions",
    models: [{ id: "one", name: "one", reasoning: false, input: ["text"], cost, ...limits }],
    oauth: {
      name: "Club",
      login: async () => { throw new Error("no login here"); },
      getApiKey: (login) => login.access,
      async refreshToken(login) {
        const body = new URLSearchParams({ refresh_token: login.refresh });
        const given = await (await fetch("OAUTH/token", { method: "POST", body })).json();
        if (given.error) throw new Error(given.error);
        const expires = Date.now() + given.expires_in * 1000;
        return { access: given.access_token, refresh: given.refresh_token, expires };
      },
    },
  });
}
"""


class OAuthServer(ThreadingHTTPServer):
    """Its tokens are ``NAME-access-N`` and ``NAME-refresh-N``, and only the newest N is good."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spent = []
        self.newest = {"club": 0, "mcp": 0}
        self.revoked = {"mcp-access-0"}
        self.listings = 0
        """How often the MCP server has given its list of tools."""
        self.seconds = 0.1

    def provider(self, model):
        """Return the extension that makes a scripted model the provider ``club``."""
        return PROVIDER.replace("MODEL", model.url).replace("OAUTH", self.url)

    def provider_login(self):
        """Return an auth.json with the newest tokens, which have expired."""
        tokens = {kind: f"club-{kind}-{self.newest['club']}" for kind in ("access", "refresh")}
        return {"club": {"type": "oauth", "expires": 1, **tokens}}

    def mcp_login(self):
        """Return an mcp-auth.json for the server ``my-docs``, whose token has expired."""
        tokens = {"access_token": "mcp-access-0", "refresh_token": "mcp-refresh-0"}
        state = {"serverUrl": f"{self.url}/mcp", "tokensExpireAt": 1}
        return {f"mcp__my_docs|{self.url}/mcp": state | {"tokens": tokens}}

    def mcp_config(self):
        oauth = {"clientId": "pi", "authServerMetadataUrl": f"{self.url}/metadata"}
        server = {"url": f"{self.url}/mcp", "exposure": "direct", "oauth": oauth}
        return {"mcpServers": {"my-docs": server}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path != "/metadata":
            return self._answer(405 if self.path == "/mcp" else 404, {})
        url = self.server.url
        endpoints = {"authorization_endpoint": f"{url}/sign-in", "token_endpoint": f"{url}/token"}
        return self._answer(200, {"issuer": url, "response_types_supported": ["code"], **endpoints})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/token":
            self._renew(parse_qs(body, keep_blank_values=True)["refresh_token"][0])
        else:
            self._serve_mcp(json.loads(body))

    def _renew(self, token):
        server, name = self.server, token.partition("-")[0]
        server.spent.append(token)
        if token != f"{name}-refresh-{server.newest.get(name)}":
            return self._answer(400, {"error": "invalid_grant"})
        server.newest[name] += 1
        tokens = {f"{k}_token": f"{name}-{k}-{server.newest[name]}" for k in ("access", "refresh")}
        time.sleep(server.seconds)
        return self._answer(200, {"token_type": "Bearer", "expires_in": 3600, **tokens})

    def _serve_mcp(self, request):
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if token != f"mcp-access-{self.server.newest['mcp']}" or token in self.server.revoked:
            return self._answer(401, {})
        self.server.listings += request["method"] == "tools/list"
        result = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "docs", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "token", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": token}]},
        }.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        id = request.get("id")
        return self._answer(202 if id is None else 200, {"jsonrpc": "2.0", "id": id, **answer})

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
