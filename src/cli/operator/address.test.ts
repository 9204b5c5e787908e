import { expect, test } from "vitest";
import { localUrl } from "../../lib/local-url.ts";
import { listenFor, sshUrl } from "./address.ts";

test.for([
  [undefined, "127.0.0.1", undefined],
  ["http://127.0.0.1:8000", "127.0.0.1", "127.0.0.1:8000"],
  ["http://localhost:8000/", "127.0.0.1", "127.0.0.1:8000"],
  ["http://[::1]:8000", "127.0.0.1", "[::1]:8000"],
  ["http://127.0.0.1:8000", "::", "[::]:8000"],
  ["http://0.0.0.0:8000", "127.0.0.1", undefined],
  ["https://berth.example.test:8443", "127.0.0.1", undefined],
] as const)("BERTH_URL %s, with a server set to listen on %s, moves it to %s", ([url, host, expected]) => {
  expect(listenFor(url, { host, port: 7420 })).toBe(expected);
});

test("a BERTH_URL that is no URL is named", () => {
  expect(() => listenFor("localhost:8000", { host: "127.0.0.1", port: 7420 })).toThrow("BERTH_URL must be");
});

test("a server that listens everywhere is reached on loopback", () => {
  expect(localUrl({ host: "0.0.0.0", port: 1 }, false)).toBe("http://127.0.0.1:1");
  expect(localUrl({ host: "::1", port: 1 }, true)).toBe("https://[::1]:1");
});

test("the login line names the address by which the operator came, or else the host", () => {
  expect(sshUrl("me", "box", undefined)).toBe("ssh://me@box");
  expect(sshUrl("me", "box", "192.0.2.9 50000 192.0.2.1 22")).toBe("ssh://me@192.0.2.1");
  expect(sshUrl("me", "box", "2001:db8::9 50000 2001:db8::1 2222")).toBe("ssh://me@[2001:db8::1]:2222");
});
