#compdef mcp-cfg mcp-docker mcp-exec mcp-filter mcp-helpschema mcp-http mcp-registry mcp-sse
# Completion for the mcpipe programs in zsh. Flags and commands come from each
# program's own -help, so they are never out of step.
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

if [[ $words[CURRENT-1] == -* ]] && (( ${flags[(I)(-[^ ]##, )#-${(b)words[CURRENT-1]##-##}(, -[^ ]##)# [^ ]*]} )); then
  _files
elif [[ $PREFIX == -* ]]; then
  flags=(${flags/(#b)(-[^ ,]##)*  /$match[1]:})
  _describe -t options option flags
elif (( $#subcommands )); then
  _describe -t commands command subcommands
elif [[ $service == mcp-(exec|helpschema) ]]; then
  _command_names -e
else
  _files
fi
