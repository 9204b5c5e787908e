/** Matches a whole text against a pattern whose `*` stands for any run of characters. It never backtracks. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return pattern === text;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}

const ESCAPE = /%([0-9a-f]{2})/gi;
const byteOf = (hex: string) => String.fromCharCode(Number.parseInt(hex, 16));
const decode = (path: string) => path.replace(ESCAPE, (_, hex: string) => byteOf(hex));

/** RFC 3986's equivalence: `%61` is `a`, and `%2f` is `%2F`. */
function decodeUnreserved(path: string): string {
  return path.replace(ESCAPE, (whole, hex: string) =>
    /[\w.~-]/.test(byteOf(hex)) ? byteOf(hex) : whole.toUpperCase(),
  );
}

function resolveDots(path: string): string {
  const segments = path.split("/").slice(1);
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === "..") kept.pop();
    else if (segment !== ".") kept.push(segment);
  }
  if (segments.at(-1) === "." || segments.at(-1) === "..") kept.push("");
  return `/${kept.join("/")}`;
}

/** What some server does to a path before it routes. Each may or may not happen. */
const STEPS: ((path: string) => string)[] = [
  decode,
  decode,
  (path) => path.replace(/[\0?#].*/s, ""),
  (path) => path.replaceAll("\\", "/"),
  (path) => path.replace(/;[^/]*/g, ""),
  (path) => path.replace(/\/{2,}/g, "/"),
  resolveDots,
];

/** Every path that a server might take a request's target to mean. An ordinary path has one reading. */
export function readingsOf(target: string): string[] {
  const readings = new Set([decodeUnreserved(target.replace(/\?.*/s, ""))]);
  for (const step of STEPS) for (const reading of Array.from(readings)) readings.add(step(reading));
  return [...readings];
}

/** The pattern as written and as decoded, where a decoded `%2A` must not turn into a wildcard. */
const spellingsOf = (pattern: string) =>
  /%2a/i.test(pattern) ? [decodeUnreserved(pattern)] : [decodeUnreserved(pattern), decode(pattern)];

const GIT_REQUEST = /^(\/.*?[^/])(\.git)?(\/(?:info\/refs|info\/lfs\/.*|git-upload-pack|git-receive-pack))$/s;

/** If this is a path that git asks for: its repository as written, and without `.git`, and what follows. */
export function asGitRequest(path: string): { repository: string; stem: string; service: string } | undefined {
  const [, stem, suffix = "", service = ""] = GIT_REQUEST.exec(path) ?? [];
  return stem === undefined ? undefined : { repository: stem + suffix, stem, service };
}

/**
 * To allow, every reading must match. A path that ends in `.git` covers all beneath it. Servers offer a repository
 * both with and without that ending, so either spelling covers what git asks for under both.
 */
export function pathSurelyMatches(pattern: string, readings: readonly string[]): boolean {
  const spellings = spellingsOf(pattern);
  const patterns = spellings.flatMap((text) => (text.endsWith(".git") ? [text, `${text}/*`] : [text]));
  const isRepository = (reading: string) =>
    spellings.some((text) => text.replace(/\.git$/, "") === asGitRequest(reading)?.stem);
  return readings.every((reading) => patterns.some((text) => matchesWildcard(text, reading)) || isRepository(reading));
}

function withBothGitSpellings(path: string): string[] {
  const git = asGitRequest(path);
  return git ? [git.stem + git.service, `${git.stem}.git${git.service}`] : [path];
}

/** To deny, one reading is enough, in either case of letters, at the path or beneath it. */
export function pathMayMatch(pattern: string, readings: readonly string[]): boolean {
  const patterns = spellingsOf(pattern).flatMap((text) => {
    const lower = text.toLowerCase();
    return lower.endsWith("/") ? [`${lower}*`] : [lower, `${lower}/*`];
  });
  const texts = readings
    .flatMap((reading) => withBothGitSpellings(reading.toLowerCase()))
    .flatMap((text) => [text, `${text}/`]);
  return texts.some((text) => patterns.some((each) => matchesWildcard(each, text)));
}
