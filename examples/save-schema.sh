#!/bin/sh
# save-schema.sh GLOB COMMAND...: prints the schemas of the commands' tools that
# match GLOB, as a file that you can edit and serve with mcp-exec -schema.
#
#   save-schema.sh 'git_s*' git > git.json
set -eu
glob=$1
shift
mcp-helpschema "$@" | mcp-filter -only "$glob"
