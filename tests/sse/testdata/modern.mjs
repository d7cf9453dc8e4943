// A server of the official TypeScript SDK that speaks only 2026-07-28.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { McpServer, createMcpHandler, fromJsonSchema } from "@modelcontextprotocol/server";

const inputSchema = fromJsonSchema({ type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } });
const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "typescript", version: "1" });
  server.registerTool("where", { inputSchema }, ({ region }) => ({ content: [{ type: "text", text: region }] }));
  return server;
}, { legacy: "reject" });

createServer(async (req, res) => {
  const body = req.method === "POST" ? Readable.toWeb(req) : undefined;
  const reply = await handler.fetch(new Request(`http://${req.headers.host}${req.url}`, { method: req.method, headers: req.headers, body, duplex: "half" }));
  res.writeHead(reply.status, Object.fromEntries(reply.headers));
  for await (const chunk of reply.body ?? []) res.write(chunk);
  res.end();
}).listen(process.env.PORT, "127.0.0.1");
