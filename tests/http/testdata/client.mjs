// Calls a tool that reports progress and asks a question, with the official client.
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const url = new URL(process.argv[2]);
const legacy = url.pathname === "/sse";
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode: legacy ? "legacy" : "auto" } },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
await client.connect(legacy ? new SSEClientTransport(url) : new StreamableHTTPClientTransport(url));
let progressed = false;
const result = await client.callTool({ name: "ask", arguments: { message: "Who?" } }, { onprogress: () => (progressed = true) });
console.log(JSON.stringify({ era: client.getProtocolEra(), progressed, text: result.content[0].text }));
await client.close();
