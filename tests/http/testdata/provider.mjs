// The real oidc-provider, set up to give JWT access tokens for any resource. It prints its URL.
// Its login page takes the user from a cookie, and consents to all.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const url = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(url, {
  scopes: ["openid", "offline_access", "mcp"],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: () => ({ scope: "mcp", accessTokenFormat: "jwt" }),
      useGrantedResource: () => true,
    },
  },
  extraTokenClaims: (_, token) => ({ groups: [`friends-of-${token.accountId}`] }),
});
const serve = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return serve(request, response);
  const accountId = /\buser=(\w+)/.exec(request.headers.cookie)[1];
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
});
console.error(`issuer ${url}`);
