// Runs a Worker until the input ends, and prints its URL.
import { dirname } from "node:path";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";

const [scriptPath, ORIGIN] = process.argv.slice(2);
const worker = new Miniflare(
  convertV4MiniflareOptions({
    modules: true,
    scriptPath,
    rootPath: dirname(scriptPath),
    modulesRoot: dirname(scriptPath),
    compatibilityDate: "2026-07-01",
    cf: false,
    bindings: { ORIGIN, CLIENT_TOKEN: "outer", ORIGIN_TOKEN: "inner" },
  }),
);
console.log(JSON.stringify({ url: (await worker.ready).origin }));
process.stdin.resume().on("end", () => worker.dispose());
