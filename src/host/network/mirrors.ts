// Asks the host's own package clients where they fetch from, so that no registry is named here.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { run } from "../../lib/programs.ts";
import { isErrno } from "../../lib/system-errors.ts";
import { type Mirrors as DebianMirrors, hostMirrors } from "../images/debian/mirrors.ts";

export interface Mirrors {
  /** Every URL that the client fetches from, without credentials. */
  urls: URL[];
  /** The lines of configuration that make a machine's client use them. */
  settings: string[];
  /** For apt, which of them are Debian's own. */
  debian?: DebianMirrors | undefined;
}

const ask = (program: string, args: string[], env: NodeJS.ProcessEnv) =>
  run(program, args, { cwd: "/", env, signal: AbortSignal.timeout(30_000) });

/** Keeps HTTP URLs, less the user, password and query, any of which may be a credential. */
function publicUrls(texts: string[]): URL[] {
  return texts.flatMap((text) => {
    const url = URL.parse(text.trim());
    return url && /^https?:$/.test(url.protocol) ? [new URL(url.pathname.replace(/^\/+/, "/"), url.origin)] : [];
  });
}

/** On a host with no Debian mirror, such as Ubuntu, the base image has the two that mmdebstrap falls back on. */
async function imageDefaults(): Promise<string[]> {
  const script = "/usr/bin/mmdebstrap";
  if (!existsSync(script)) return [];
  return (await readFile(script, "utf8")).match(/(?<=my \$(?:sec)?mirror\s*= ')http[^']+/g) ?? [];
}

export async function aptMirrors(env: NodeJS.ProcessEnv): Promise<Mirrors> {
  const listed = await ask("apt-get", ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"], env);
  const uris = await Promise.all(
    Array.from(new Set(listed.split("\n")), async (uri) => {
      // Debian's cloud images keep their mirrors in a list.
      const list = /^mirror\+file:(?:\/\/)?(\/.*?)\/?$/.exec(uri)?.[1];
      return list ? (await readFile(list, "utf8")).split(/\s+/) : [uri];
    }),
  );
  const debian = await hostMirrors(env);
  return { urls: publicUrls([...uris.flat(), ...(debian ? [] : await imageDefaults())]), settings: [], debian };
}

/** A stock host has neither npm nor pip, so the base image lends its own. Berth built that image, and no guest can change it. */
function orBorrowed(
  answer: Promise<string>,
  image: string | undefined,
  borrow: (image: string) => Promise<string>,
): Promise<string> {
  return answer.catch((error: unknown) => {
    if (image && error instanceof Error && isErrno(error.cause, "ENOENT")) return borrow(image);
    throw error;
  });
}

export async function npmMirrors(env: NodeJS.ProcessEnv, baseImage?: string): Promise<Mirrors> {
  const list = ["config", "list", "--json", "--no-update-notifier"];
  const borrow = (image: string) =>
    ask(
      process.execPath,
      [`${image}/usr/local/lib/node_modules/npm/bin/npm-cli.js`, ...list, "--globalconfig=/etc/npmrc"],
      env,
    );
  const config: object = JSON.parse(await orBorrowed(ask("npm", list, env), baseImage, borrow));
  const registries = Object.entries(config)
    .filter(([key]) => /^(@[\w.-]+:)?registry$/.test(key))
    .flatMap(([key, value]) => publicUrls([String(value)]).map((url) => ({ key, url })));
  return { urls: registries.map(({ url }) => url), settings: registries.map(({ key, url }) => `${key}=${url.href}`) };
}

// pip's own parser applies its files, variables and defaults. Without pip, the wheel for venv will do.
const ASK_PIP = `
import glob, json, sys
for root in ["", *sys.argv[1:]]: sys.path += glob.glob(glob.escape(root) + "/usr/share/python-wheels/pip-*.whl")
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
default = options.index_url.rstrip("/") == PyPI.simple_url.rstrip("/")
files = ["https://" + PyPI.file_storage_domain] if default else []
print(json.dumps([[options.index_url], options.extra_index_urls, options.find_links + files]))
`;

export async function pipMirrors(env: NodeJS.ProcessEnv, baseImage?: string): Promise<Mirrors> {
  const onHost = ask("python3", ["-c", ASK_PIP, baseImage ?? ""], env);
  const borrow = (image: string) => ask("chroot", [image, "/usr/bin/python3", "-c", ASK_PIP], env);
  const lists: string[][] = JSON.parse(await orBorrowed(onHost, baseImage, borrow));
  const [index = [], extra = [], files = []] = lists.map(publicUrls);
  const plain = [...index, ...extra].filter((url) => url.protocol === "http:").map((url) => url.host);
  const settings = Object.entries({ "index-url": index, "extra-index-url": extra, "trusted-host": plain })
    .filter(([, values]) => values.length > 0)
    .map(([key, values]) => `${key} = ${values.join(" ")}`);
  return { urls: [...index, ...extra, ...files], settings };
}
