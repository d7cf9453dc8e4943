// Makes calls in one session of the official client until its input ends, and prints how they went.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, token] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
console.log(`{"connected":true}`);
const servers = new Set();
const failures = [];
let calls = 0;
for (process.stdin.resume(); !process.stdin.readableEnded; calls++) {
  await client.callTool({ name: "status", arguments: {} }).then(
    (result) => servers.add(result.structuredContent.pid),
    (error) => failures.push(String(error)),
  );
  await new Promise((wake) => setTimeout(wake, 50));
}
console.log(JSON.stringify({ calls, failures, servers: servers.size }));
await client.close();
