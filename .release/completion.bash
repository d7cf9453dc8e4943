# Completion for the mcpipe programs in bash. Flags and commands come from each
# program's own -help, so they are never out of step. Servers and tools come from
# the registry's cache, so completion starts no server.

# _mcpipe_names KIND offers the registry's names of that kind. Servers choose
# these names, so they are quoted, and never given to compgen -W, which expands them.
_mcpipe_names() {
  local name quoted typed=${COMP_LINE:0:COMP_POINT} config=()
  typed=${typed##* }
  for ((i = start; i < COMP_CWORD - 1; i++)); do
    [[ ${COMP_WORDS[i]} =~ ^--?config$ ]] && config=(-config "${COMP_WORDS[i + 1]/#\~/$HOME}")
  done
  COMPREPLY=()
  while IFS= read -r name; do
    [[ $name == "$typed"* ]] || continue
    printf -v quoted %q "${name#"${typed%"${typed##*:}"}"}" # bash replaces only what follows a colon
    COMPREPLY+=("$quoted")
  done < <("$program" names "${config[@]}" "$1" 2>/dev/null)
}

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
  if [[ $before =~ ^--?client$ ]]; then
    words=$(sed -n 's/^  -client .*: //p' <<<"$help" | sed 's/, or .*/ all/; s/,//g')
  elif [[ $before =~ ^--?([a-z-]+)$ ]] && grep -qE -- "^  (-[^ ]+, )*-${BASH_REMATCH[1]}(, -[^ ]+)* [^ ]" <<<"$help"; then
    return # a value, for which the shell offers files
  elif [[ $word == -* ]]; then
    words=$(sed -n 's/^  \(-[^ ,]*\).*/\1/p' <<<"$help")
    [[ $word == --?* ]] && words=-${words//$'\n'/ -}
  elif [[ ${program##*/} == mcp-exec || ${program##*/} == mcp-helpschema ]]; then
    words=$(compgen -c -- "$word")
  elif [[ ${program##*/} == mcp-registry ]] && ((start < COMP_CWORD)) && [[ $COMP_LINE != *=* ]]; then
    case ${COMP_WORDS[start]} in
      list | doctor | stop) _mcpipe_names servers ;;
      call | describe) _mcpipe_names tools ;;
      prompt) _mcpipe_names prompts ;;
      read) _mcpipe_names resources ;;
    esac
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _mcpipe mcp-cfg mcp-docker mcp-exec mcp-filter mcp-helpschema mcp-http mcp-registry mcp-sse
