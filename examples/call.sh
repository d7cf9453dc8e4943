#!/bin/sh
# call.sh TOOL ARGUMENTS SERVER...: makes one call of any stdio server, of either era.
#
#   call.sh sort '{"stdin":"b\na\n"}' mcp-exec sort
set -eu
tool=$1 arguments=$2
shift 2
# mcp-filter supplies the handshake, waits for the answer and ends the server.
printf '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s","arguments":%s}}\n' "$tool" "$arguments" |
  mcp-filter -timeout 60 -- "$@"
