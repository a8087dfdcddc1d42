"""An MCP server over stdio, with one tool that says how often it has been called."""

import json
import sys

TOOL = {"name": "count", "description": "Counts its calls.", "inputSchema": {"type": "object"}}

calls = 0
for line in sys.stdin:
    request = json.loads(line)
    result = {}
    if request["method"] == "initialize":
        result = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "counter", "version": "1"},
        }
    elif request["method"] == "tools/list":
        result = {"tools": [TOOL]}
    elif request["method"] == "tools/call":
        calls += 1
        result = {"content": [{"type": "text", "text": f"call {calls}"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
