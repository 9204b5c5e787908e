import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { BerthError } from "./errors.ts";
import { isSshUrl, parseSshUrl } from "./over-ssh/address.ts";

const VERSION = 1;

export interface Login {
  url: string;
  apiKey: string;
}

export interface SavedLogins {
  /** The server that was logged in to last. */
  url: string | null;
  /** By server. A key is only ever sent to the URL that it is filed under. */
  keys: Record<string, string>;
}

/** Where `berth login` keeps keys. */
export function loginFile(env: Record<string, string | undefined> = process.env): string {
  return join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config"), "berth", "credentials.json");
}

/** One spelling for each server: no default port and no trailing slash. */
export function serverUrl(text: string): string {
  if (isSshUrl(text)) return parseSshUrl(text).url;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new BerthError("invalid_argument", "the server's URL must be http(s)://HOST[:PORT][/PATH]", {
      hint: "give one such as http://127.0.0.1:7420 or ssh://me@server, in BERTH_URL or to `berth login`",
      field: "url",
    });
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

export function readLogins(file: string): SavedLogins {
  const hint = "remove it, and run `berth login` again";
  let saved: Partial<SavedLogins> & { version?: number };
  try {
    saved = { ...JSON.parse(readFileSync(file, "utf8")) };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return { url: null, keys: {} };
    // A parser's message would quote the file, keys and all.
    throw new BerthError("local_file", `cannot read the saved login ${file}: ${code ?? "it is not JSON"}`, { hint });
  }
  if (saved.version !== VERSION) {
    throw new BerthError("local_file", `the saved login ${file} is not in format ${VERSION}`, {
      hint: `upgrade this client, or ${hint}`,
    });
  }
  return { url: saved.url ?? null, keys: saved.keys ?? {} };
}

/** Saves a key, readable by this user alone, and makes its server the default. */
export function saveLogin(login: Login, file = loginFile()): void {
  const url = serverUrl(login.url);
  writeLogins(file, { url, keys: { ...readLogins(file).keys, [url]: login.apiKey } });
}

/** Forgets a server's key (by default, the last one's). Returns that server's URL, if a key was saved for it. */
export function forgetLogin(server?: string, file = loginFile()): string | undefined {
  const saved = readLogins(file);
  const url = server === undefined ? saved.url : serverUrl(server);
  if (url === null || saved.keys[url] === undefined) return undefined;
  const { [url]: _, ...keys } = saved.keys;
  writeLogins(file, { url: saved.url === url ? null : saved.url, keys });
  return url;
}

function writeLogins(file: string, logins: SavedLogins): void {
  const draft = `${file}.${crypto.randomUUID()}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(draft, `${JSON.stringify({ version: VERSION, ...logins }, null, 2)}\n`, { mode: 0o600, flag: "wx" });
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}
