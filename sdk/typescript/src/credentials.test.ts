import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../../test/clients/stand-in.ts";
import { type ConnectionOptions, type Credentials, DEFAULT_URL, findCredentials } from "./credentials.ts";
import { forgetLogin, readLogins, saveLogin } from "./login.ts";

const SAVED = "https://saved.example.test";
const OTHER = "https://other.example.test";
const SOCKET = { socketPath: "/var/lib/berth/berth.sock" };
const LOGIN = { url: SAVED, apiKey: "saved" };

interface Case {
  options?: ConnectionOptions;
  env?: Record<string, string>;
  root?: true;
  socket?: true;
  login?: true;
}

test.for<[string, Case, Credentials]>([
  ["nothing gives the default URL", {}, { url: DEFAULT_URL }],
  ["a login is used", { login: true }, LOGIN],
  ["a login is used under another spelling", { login: true, env: { BERTH_URL: `${SAVED}:443/` } }, LOGIN],
  ["a saved key goes to no other URL", { login: true, env: { BERTH_URL: OTHER } }, { url: OTHER }],
  ["nor to one from the options", { login: true, options: { url: OTHER } }, { url: OTHER }],
  ["the environment's key beats it", { login: true, env: { BERTH_API_KEY: "env" } }, { url: SAVED, apiKey: "env" }],
  [
    "options beat the environment",
    { options: { url: OTHER, apiKey: "given" }, env: { BERTH_URL: SAVED, BERTH_API_KEY: "env" } },
    { url: OTHER, apiKey: "given" },
  ],
  ["root with nothing else uses the socket", { root: true }, SOCKET],
  ["nobody else does", { socket: true, env: { BERTH_HOME: "/h" } }, { url: DEFAULT_URL }],
  ["root's socket beats a login", { root: true, socket: true, login: true }, SOCKET],
  ["so does its home", { root: true, login: true, env: { BERTH_HOME: "/h" } }, { socketPath: "/h/berth.sock" }],
  ["with neither, root uses its login", { root: true, login: true }, LOGIN],
  [
    "a loopback URL leaves root on the socket",
    { root: true, socket: true, env: { BERTH_URL: "http://[::1]:9" } },
    SOCKET,
  ],
  ["another host does not", { root: true, socket: true, login: true, env: { BERTH_URL: SAVED } }, LOGIN],
  ["nor a URL in the options", { root: true, socket: true, options: { url: DEFAULT_URL } }, { url: DEFAULT_URL }],
  [
    "a key is never traded for root's rights",
    { root: true, socket: true, env: { BERTH_API_KEY: "k" } },
    { url: DEFAULT_URL, apiKey: "k" },
  ],
])("%s", ([, given, expected]) => {
  const found = findCredentials(given.options ?? {}, {
    env: given.env ?? {},
    isRoot: () => given.root ?? false,
    exists: () => given.socket ?? false,
    logins: () => (given.login ? { url: SAVED, keys: { [SAVED]: "saved" } } : { url: null, keys: {} }),
  });
  expect(found).toEqual(expected);
});

test("logins are saved for their owner alone, one for each server, and can be forgotten", () => {
  const file = join(scratch(), "berth", "credentials.json");
  saveLogin({ url: `${OTHER}/`, apiKey: "other" }, file);
  saveLogin(LOGIN, file);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readLogins(file)).toEqual({ url: SAVED, keys: { [SAVED]: "saved", [OTHER]: "other" } });
  expect(forgetLogin(undefined, file)).toBe(SAVED);
  expect(readLogins(file)).toEqual({ url: null, keys: { [OTHER]: "other" } });
});

test.for(['{"version":2}', "secret-key"])("the unreadable login file %s is reported, unquoted, and kept", (text) => {
  const file = join(scratch(), "credentials.json");
  writeFileSync(file, text);
  expect(() => saveLogin(LOGIN, file)).toThrow(/saved login \S+(: it is not JSON| is not in format 1)$/);
  expect(readFileSync(file, "utf8")).toBe(text);
});
