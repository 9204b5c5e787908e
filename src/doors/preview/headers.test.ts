import { expect, test } from "vitest";
import { headersForClient, headersForGuest } from "./headers.ts";

const view = { origin: "https://3000-m-0000000000000000.example.test", port: 3000, shared: false };

test.each([
  [view.origin, "http://localhost:3000"],
  ["https://elsewhere.test", "https://elsewhere.test"],
  [`${view.origin}.elsewhere.test`, `${view.origin}.elsewhere.test`],
  ["https://3001-m-0000000000000000.example.test", "https://3001-m-0000000000000000.example.test"],
  ["http://localhost:3000", "null"],
  ["http://127.0.0.1:3000", "null"],
  ["null", "null"],
])("a request from %s reaches the app as one from %s", (origin, shown) => {
  const headers = headersForGuest({ origin }, view, "127.0.0.1");
  expect(headers.origin).toBe(shown);
  expect(headers["x-forwarded-host"] === headers.host).toBe(origin === view.origin);
});

test("a client cannot forge forwarding headers, or take a body's length away", () => {
  const given = {
    connection: "content-length, x-hop",
    "content-length": "5",
    "x-hop": "1",
    forwarded: "forged",
    x_forwarded_for: "forged",
    "berth-preview-origin": "forged",
  };
  const headers = headersForGuest(given, view, "127.0.0.1");
  expect(JSON.stringify(headers)).not.toMatch(/forged|x-hop/);
  expect(headers["content-length"]).toBe("5");
});

test.each([
  ["http://localhost:3000", view.origin],
  ["//127.0.0.1:3000/a?b#c", `${view.origin}/a?b#c`],
  ["http://[::1]:3000/a", `${view.origin}/a`],
  ["http://localhost:30001/a", "http://localhost:30001/a"],
  ["http://localhost:3000@elsewhere.test/", "http://localhost:3000@elsewhere.test/"],
  ["/a", "/a"],
])("a redirect to %s leads to %s", (location, mended) => {
  expect(headersForClient({ location }, view).location).toBe(mended);
});

test("an answer cannot set or clear cookies beyond its own host, nor Berth's", () => {
  const cookies = [
    "domain=1; DOMAIN = example.test;domain=.test; Secure",
    "__Host-berth_preview=x",
    "=berth_preview=x",
  ];
  const headers = headersForClient({ "set-cookie": cookies, "clear-site-data": '"cookies"' }, view);
  expect([headers["set-cookie"], headers["clear-site-data"]]).toEqual([["domain=1; Secure"], undefined]);
});
