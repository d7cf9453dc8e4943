// Signs in with the official client, and prints the tools and the variable SECRET of the server.
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { visit } from "./browser.mjs";

const redirectUrl = "http://127.0.0.1/callback"; // never fetched
const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none", application_type: "native" },
  redirectToAuthorization: async (url) => (saved.callback = await visit(url.href, redirectUrl)),
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[name] = () => saved[name];
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (saved[name] = value);
}
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const first = transport();
await newClient().connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
await first.finishAuth(saved.callback.searchParams);
const client = newClient();
await client.connect(transport());
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const status = await client.callTool({ name: tools.find((name) => name.endsWith("status")), arguments: { env: "SECRET" } });
console.log(JSON.stringify({ tools, secret: status.structuredContent.env }));
await client.close();
