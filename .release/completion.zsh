#compdef mcp-cfg mcp-docker mcp-exec mcp-filter mcp-helpschema mcp-http mcp-registry mcp-sse
# Completion for the mcpipe programs in zsh. Flags and commands come from each
# program's own -help, so they are never out of step. Servers and tools come from
# the registry's cache, so completion starts no server.
setopt local_options extended_glob
local -i dashes=${words[(i)--]}
if (( dashes < CURRENT )); then # the next program completes its own words
  shift dashes words
  (( CURRENT -= dashes ))
  _normal
  return
fi

local -a help subcommands flags
help=(${(f)"$(_call_program help $words[1] -help 2>/dev/null)"})
subcommands=(${${${(M)help:#  [a-z]*}#  }/ ##/:})
if (( CURRENT > 2 )); then
  (( ${subcommands[(I)${(b)words[2]}:*]} )) && help=(${(f)"$(_call_program help $words[1] $words[2] -help 2>/dev/null)"})
  subcommands=()
fi
flags=(${${(M)help:#  -*}#  })

local -A kinds=(list servers doctor servers stop servers call tools describe tools prompt prompts read resources)
if [[ $words[CURRENT-1] == (-|--)client ]]; then
  local clients=${${(M)flags:#-client *}##*: }
  compadd -- ${(s:, :)${clients%%, or *}} all
elif [[ $words[CURRENT-1] == -* ]] && (( ${flags[(I)(-[^ ]##, )#-${(b)words[CURRENT-1]##-##}(, -[^ ]##)# [^ ]*]} )); then
  _files
elif [[ $PREFIX == -* ]]; then
  flags=(${flags/(#b)(-[^ ,]##)*  /$match[1]:})
  _describe -t options option flags
elif (( $#subcommands )); then
  _describe -t commands command subcommands
elif [[ $service == mcp-(exec|helpschema) ]]; then
  _command_names -e
elif [[ $service == mcp-registry && -n $kinds[$words[2]] && $PREFIX != *=* ]]; then
  local -a config names
  local -i at=${words[(I)(-|--)config]}
  (( at )) && config=(-config ${${(Q)words[at+1]}/#\~/$HOME})
  names=(${(f)"$(${(Q)words[1]} names $config $kinds[$words[2]] 2>/dev/null)"})
  compadd -a names
else
  compset -P '*=@'
  _files
fi
