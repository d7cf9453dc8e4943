#!/bin/sh
# The main job as a plain pipe: one call, through the rules, to a command in the sandbox.
set -eu
if command -v jq >/dev/null; then
  tool=jq arguments='{"filter":".[].name","raw_output":true,"stdin":"[{\"name\":\"Ada\"},{\"name\":\"Grace\"}]"}'
else
  tool=sort arguments='{"stdin":"Grace\nAda\n"}'
fi
call='{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'$tool'","arguments":'$arguments'}}'

cd "$(dirname "$0")"
printf '$ mcp-filter -allow tools.json -- mcp-exec %s\n\ncall:   %s\n\nanswer: ' "$tool" "$call"
printf '%s\n' "$call" | mcp-filter -allow tools.json -- mcp-exec "$tool"
