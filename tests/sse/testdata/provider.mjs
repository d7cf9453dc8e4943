// The real oidc-provider, with an MCP server at /mcp that takes its tokens. It prints its URL,
// and each grant. Its login page consents to all. /expire makes the server refuse the
// tokens so far, and /alive counts the refresh tokens that are still good.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const url = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(url, {
  scopes: ["openid", "offline_access", "mcp"],
  clients: [{
    client_id: "given", client_secret: "s&e:cret", application_type: "native",
    redirect_uris: ["http://localhost/oauth/callback"],
    grant_types: ["authorization_code", "refresh_token", "client_credentials"],
  }],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "mcp" }) },
  },
  rotateRefreshToken: true,
});
const accepted = new Set();
const refreshTokens = [];
provider.on("grant.success", ({ body, oidc }) => {
  accepted.add(body.access_token);
  if (body.refresh_token) refreshTokens.push(body.refresh_token);
  console.error(`granted ${oidc.params.grant_type}`);
});

async function consent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "ada", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, "mcp");
  const result = { login: { accountId: "ada" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

async function mcp(request, response) {
  if (!accepted.has(request.headers.authorization?.slice("Bearer ".length))) {
    return response.writeHead(401, { "WWW-Authenticate": 'Bearer scope="mcp"' }).end();
  }
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, params } = await json(request);
  if (id === undefined) return response.writeHead(202).end();
  const result = { protocolVersion: "2025-11-25", capabilities: {}, structuredContent: params?.arguments };
  response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  if (request.url.startsWith("/interaction/")) return consent(request, response);
  switch (request.url) {
    case "/mcp":
      return mcp(request, response);
    case "/.well-known/oauth-protected-resource/mcp":
      return response.end(JSON.stringify({ resource: `${url}/mcp`, authorization_servers: [url] }));
    case "/expire":
      accepted.clear();
      return response.end();
    case "/alive": {
      const found = await Promise.all(refreshTokens.map((token) => provider.RefreshToken.find(token)));
      return response.end(String(found.filter((token) => token?.isValid).length));
    }
  }
  serve(request, response);
});
console.error(`issuer ${url}`);
