extensions:
  jq:
    name: jq
    description: ""
    enabled: true
    type: stdio
    cmd: /usr/bin/env
    args: ["PATH=/usr/local/bin:/usr/bin:/bin", "/usr/local/bin/mcp-filter", "-allow", "/home/me/project/tools.json", "--", "/usr/local/bin/mcp-exec", "-dir", "/home/me/project", "jq"]
