import { expect, test } from "vitest";
import { keepLinkSecret } from "./credentials.ts";

const origin = "https://3000-m-0000000000000000.example.test";
const follow = (location: string) => keepLinkSecret(location, { origin, target: "/a/b?c" }, "secret");

test.each([
  ["/login", "/login?berth_preview=secret"],
  ["next?x=%20+#top", "/a/next?x=%20+&berth_preview=secret#top"],
  [`${origin}/`, "/?berth_preview=secret"],
])("a redirect to %s keeps a private link's secret", (location, target) => {
  expect(follow(location)).toBe(origin + target);
});

test.each([
  "https://elsewhere.test/",
  "//elsewhere.test/",
  "/\\elsewhere.test/",
  `${origin}@elsewhere.test/`,
  `${origin}:8443/`,
  `blob:${origin}/x`,
  origin.replace("3000", "3001"),
  origin.replace("https", "http"),
  "http://",
])("a redirect to %s is not told the secret", (location) => {
  expect(follow(location)).toBe(location);
});
