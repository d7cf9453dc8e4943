# Completion for the mcpipe programs in bash. Flags and commands come from each
# program's own -help, so they are never out of step.
_mcpipe() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} program=$1 start=1 i help words
  for ((i = 1; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] && program=${COMP_WORDS[i + 1]} start=$((i + 2))
  done
  if ((start > COMP_CWORD)); then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  fi
  case ${program##*/} in
    mcp-cfg | mcp-docker | mcp-exec | mcp-filter | mcp-helpschema | mcp-http | mcp-registry | mcp-sse) ;;
    *) return ;; # someone else's program is never run
  esac

  help=$("$program" -help 2>/dev/null)
  words=$(sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$help")
  if ((start < COMP_CWORD)); then
    grep -qxF -- "${COMP_WORDS[start]}" <<<"$words" && help=$("$program" "${COMP_WORDS[start]}" -help 2>/dev/null)
    words=
  fi
  if [[ $before =~ ^--?([a-z-]+)$ ]] && grep -qE -- "^  (-[^ ]+, )*-${BASH_REMATCH[1]}(, -[^ ]+)* [^ ]" <<<"$help"; then
    return # a value, for which the shell offers files
  elif [[ $word == -* ]]; then
    words=$(sed -n 's/^  \(-[^ ,]*\).*/\1/p' <<<"$help")
    [[ $word == --?* ]] && words=-${words//$'\n'/ -}
  elif [[ ${program##*/} == mcp-exec || ${program##*/} == mcp-helpschema ]]; then
    words=$(compgen -c -- "$word")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _mcpipe mcp-cfg mcp-docker mcp-exec mcp-filter mcp-helpschema mcp-http mcp-registry mcp-sse
