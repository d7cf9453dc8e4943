// A browser in which TEST_USER is logged in. As a program, it visits its argument.

// visit follows redirects, and returns the first address that starts with stopAt.
export async function visit(url, stopAt) {
  const cookies = new Map([["user", process.env.TEST_USER]]);
  while (!(stopAt && url.startsWith(stopAt))) {
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(url, { redirect: "manual", headers: { cookie } });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.split(";")[0].split("="));
    if (!response.headers.has("location")) return;
    url = new URL(response.headers.get("location"), url).href;
  }
  return new URL(url);
}

if (process.argv[1] === import.meta.filename) await visit(process.argv[2]);
