// A Cloudflare Worker in front of mcp-http. It turns strangers away at the edge,
// and keeps the origin's own token from clients.
//
//   wrangler deploy worker.mjs --name mcp --compatibility-date 2026-07-01 --var ORIGIN:https://origin.example.com
//   wrangler secret put CLIENT_TOKEN --name mcp    # what clients send
//   wrangler secret put ORIGIN_TOKEN --name mcp    # a line of mcp-http's -token-file

const paths = new Set(["/mcp", "/sse", "/message"]);

export default {
  async fetch(request, env) {
    const { pathname, search } = new URL(request.url);
    const target = new URL(env.ORIGIN);
    Object.assign(target, { pathname, search });

    if (pathname === "/healthz") return relay(new Request(target));
    if (!paths.has(pathname)) return new Response("not found\n", { status: 404 });

    const outgoing = new Request(target, request);
    // A browser's preflight carries no token; mcp-http judges it by its origin.
    if (request.method === "OPTIONS") return relay(outgoing);
    if (!(await bears(request, env.CLIENT_TOKEN))) {
      return new Response("a valid token is required\n", {
        status: 401,
        headers: { "WWW-Authenticate": 'Bearer realm="mcp"' },
      });
    }
    outgoing.headers.set("Authorization", `Bearer ${env.ORIGIN_TOKEN}`);
    return relay(outgoing);
  },
};

// The body is handed on unread, so each event reaches the client as it comes.
async function relay(request) {
  try {
    return await fetch(request, { redirect: "manual" });
  } catch {
    return new Response("the origin did not answer\n", { status: 502 });
  }
}

async function bears(request, token) {
  const given = /^Bearer +(\S+)$/i.exec(request.headers.get("Authorization") ?? "")?.[1];
  if (!given || !token) return false;
  const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return crypto.subtle.timingSafeEqual(await digest(given), await digest(token));
}
