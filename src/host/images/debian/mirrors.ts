import { readFile } from "node:fs/promises";
import { run } from "../../../lib/programs.ts";

/** One package index that the host's apt is set to fetch. */
export interface AptSource {
  uri: string;
  suite: string;
  /** From the signed Release file. Unknown until `apt-get update` has run. */
  origin: string | undefined;
}

export interface Mirrors {
  main: string;
  security: string | undefined;
}

const DEBIAN_SUITE = /^(bullseye|bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable)$/;

/** Reads the `main` components out of what `apt-get indextargets` prints. */
function parseIndexTargets(text: string): AptSource[] {
  return text.split(/\n\s*\n/).flatMap((stanza) => {
    const field = (name: string) => new RegExp(`^${name}: *(\\S.*)$`, "im").exec(stanza)?.[1]?.trim();
    const [uri, suite] = [field("Repo-URI"), field("Release")];
    if (!uri || !suite || field("Component") !== "main") return [];
    return [{ uri: uri.replace(/\/+$/, ""), suite, origin: field("Origin") }];
  });
}

/** The host's mirrors of Debian itself, or nothing on a host that has none, such as Ubuntu. */
export function chooseMirrors(sources: AptSource[]): Mirrors | undefined {
  const usable = sources.filter(
    ({ uri, origin }) => /^(mirror\+)?(https?|file):/.test(uri) && (origin ?? "Debian") === "Debian",
  );
  // Vendors name their suites after Debian's. Where no origin tells them apart, only Debian has "-updates".
  const hasUpdates = ({ uri, suite }: AptSource) =>
    usable.some((other) => other.uri === uri && other.suite === `${suite}-updates`);
  const main = usable.find((source) => DEBIAN_SUITE.test(source.suite) && (source.origin || hasUpdates(source)));
  const security = usable.find(({ suite }) => suite.endsWith("-security") && DEBIAN_SUITE.test(suite.slice(0, -9)));
  return main && { main: main.uri, security: security?.uri };
}

/** The host's mirrors of Ubuntu, of whichever release. Vendors' repositories have no "-updates". */
export function chooseUbuntuMirrors(sources: AptSource[]): Mirrors | undefined {
  const usable = sources.filter(
    ({ uri, suite, origin }) =>
      /^(mirror\+)?(https?|file):/.test(uri) &&
      (origin ?? "Ubuntu") === "Ubuntu" &&
      !DEBIAN_SUITE.test(suite.split("-")[0] ?? ""),
  );
  const pocket = (name: string) => usable.find(({ suite }) => suite.endsWith(name))?.uri;
  const main = pocket("-updates");
  return main ? { main, security: pocket("-security") } : undefined;
}

/** Every mirror of Ubuntu carries its security updates. */
export function ubuntuSources({ main, security = main }: Mirrors, suite: string, components: string[]): string {
  const pockets = [`${main} ${suite}`, `${main} ${suite}-updates`, `${security} ${suite}-security`];
  return pockets.map((pocket) => `deb ${pocket} ${components.join(" ")}\n`).join("");
}

export function sourcesList(mirrors: Mirrors, suite: string): string {
  const lines = [`deb ${mirrors.main} ${suite} main`, `deb ${mirrors.main} ${suite}-updates main`];
  if (mirrors.security) lines.push(`deb ${mirrors.security} ${suite}-security main`);
  return `${lines.join("\n")}\n`;
}

/** Drops the user and password from every URL in a text. */
export function withoutCredentials(text: string): string {
  return text.replace(/(:\/\/)[^/\s]*@/g, "$1");
}

/** The host's settings for reaching its mirror (proxies, certificates, dates), out of `apt-config dump`. */
export function transportSettings(dump: string): string[] {
  return dump
    .split("\n")
    .filter((line) => /^Acquire::(https?::\S+|Check-Valid-Until|Check-Date|ForceIPv[46]) ".+";$/i.test(line));
}

/** Debian's cloud images keep their mirrors in a list that the new image would lack. */
async function followList(uri: string): Promise<string> {
  const list = /^mirror\+file:(?:\/\/)?(\/.*)$/.exec(uri)?.[1];
  if (!list) return uri;
  return /^[a-z]\S+/m.exec(await readFile(list, "utf8"))?.[0].replace(/\/+$/, "") ?? uri;
}

/** The lines of an apt.conf for a build. */
export async function aptSettings(): Promise<string[]> {
  const transport = transportSettings(await run("apt-config", ["dump"]));
  return ['Acquire::Languages "none";', 'Acquire::Retries "3";', ...transport];
}

export const hostUbuntuMirrors = (): Promise<Mirrors | undefined> => hostMirrors(process.env, chooseUbuntuMirrors);

export async function hostMirrors(env = process.env, choose = chooseMirrors): Promise<Mirrors | undefined> {
  const targets = async (...flags: string[]) =>
    parseIndexTargets(await run("apt-get", ["indextargets", ...flags, "Identifier: Packages"], { env }));
  // The first lists only what has been fetched, with its origin.
  const mirrors = choose(await targets()) ?? choose(await targets("--no-release-info"));
  if (!mirrors) return undefined;
  return { main: await followList(mirrors.main), security: mirrors.security && (await followList(mirrors.security)) };
}
