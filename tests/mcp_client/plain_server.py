"""An MCP server of revision 2025-06-18 that lists whatever is in tools.json, however faulty.

A call gets the tool's `reply`, or else its own name and arguments. A tool with `asks` first elicits that form.
"""

import json
import sys
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def reply_to(method, params):
    offer = json.loads(Path("tools.json").read_text())
    if method == "initialize":
        about = {"serverInfo": {"name": "plain", "version": "1"}, "instructions": offer["instructions"]}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}} | about}
    if method == "tools/list":
        return {"result": {"tools": offer["tools"]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "unknown method"}}
    tool = next(tool for tool in offer["tools"] if tool.get("name") == params["name"])
    with Path("effects.txt").open("a") as file:
        print(params["name"], file=file)
    said = params.get("arguments")
    if "asks" in tool:
        send(id="question", method="elicitation/create", params=tool["asks"])
        if not (said := json.loads(sys.stdin.readline()).get("result")):
            return {"error": {"code": -32603, "message": "no answer"}}
    return tool.get("reply") or {
        "result": {"content": [{"type": "text", "text": json.dumps({params["name"]: said})}]}
    }


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        send(id=request["id"], **reply_to(request["method"], request.get("params")))
