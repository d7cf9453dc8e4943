# mcp-http in front of a server from npm. From the top of the checkout:
#
#   make build
#   docker build -f examples/deploy/Dockerfile -t mcp-http .
#   docker run --rm --init -p 127.0.0.1:8818:8818 -e MCP_HTTP_TOKEN mcp-http
#
# The programs are static, so any base image that runs your server will do.
ARG BASE=node:22-slim
FROM $BASE

ARG INSTALL="npm install --global @modelcontextprotocol/server-everything@2026.8.31"
RUN sh -c "$INSTALL"

COPY bin/mcp-http /usr/local/bin/
USER 65532:65532
ENV HOME=/tmp MCP_HOST=0.0.0.0
EXPOSE 8818
ENTRYPOINT ["/usr/local/bin/mcp-http"]
CMD ["--", "mcp-server-everything"]
