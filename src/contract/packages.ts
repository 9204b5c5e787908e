// A package as people name it, in a manifest or a recipe. What passes here is a name in a registry: it holds no space,
// and no package manager can take it for an option, a file, a URL or a removal.
import { z } from "zod";
import { BerthError } from "./errors.ts";

const MANAGERS = ["apt", "pip", "npm"] as const;
export type Manager = (typeof MANAGERS)[number];

export const MAX_PACKAGES = 1000;
const MAX_LENGTH = 256;

export interface Package {
  manager: Manager;
  /** As its manager knows it once it is installed. */
  name: string;
  /** All that follows the name: a version or a range with its operator, pip's extras, apt's release. */
  constraint: string;
  /** The one spelling of it, such as `pip:requests==2.32.3`. It parses to the same package. */
  text: string;
}

const PIP_CLAUSE = String.raw`(?:===?|[!~<>]=|[<>])[a-z0-9][\w.!+*-]*`;

const SYNTAX: Record<Manager, { pattern: RegExp; examples: string }> = {
  apt: {
    // To apt, a final hyphen means "remove".
    pattern: /^([a-z0-9][a-z0-9.+-]*[a-z0-9+](?::[a-z0-9]+)?)(=\d(?:[\w.+~:*-]*[\w~*])?|\/[a-z](?:[a-z-]*[a-z])?)?$/i,
    examples: "git, apt:libc6:i386 or apt:jq=1.7.1-6",
  },
  pip: {
    pattern: new RegExp(
      String.raw`^([a-z0-9](?:[\w.-]*[a-z0-9])?)((?:\[[\w.-]+(?:,[\w.-]+)*\])?(?:${PIP_CLAUSE}(?:,${PIP_CLAUSE})*)?)$`,
      "i",
    ),
    examples: "pip:requests, pip:requests==2.32.3 or pip:httpx[http2]>=0.27,<1",
  },
  npm: {
    pattern: /^((?:@[a-z0-9][\w.-]*\/)?[a-z0-9][\w.-]*)(@[\w^~<>=*][\w.^~<>=*+|-]*)?$/i,
    examples: "npm:typescript, npm:typescript@5.6.3 or npm:@types/node@^22",
  },
};

/** pip and npm would look for a file of such a name. */
const FILE_NAME = /\.(deb|whl|zip|tar|tgz|tbz|txz|tlz|tar\.[a-z0-9]+)(\[|$)/i;

/** Python takes `-`, `_` and `.` in a name for the same, and ignores case. */
export const pipName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, "-");

function refuse(written: string, problem: string, hint: string): never {
  throw new BerthError("invalid_argument", `${JSON.stringify(written.slice(0, 80))} ${problem}`, { hint });
}

/**
 * Throws `invalid_argument` for anything else than one package.
 *
 * @example
 * parsePackage("pip: Requests >= 2").text; // "pip:requests>=2"
 */
export function parsePackage(line: string): Package {
  const written = line.trim();
  if (written.length > MAX_LENGTH) refuse(written, `is longer than ${MAX_LENGTH} characters`, "name one package");
  const [, prefix = "apt", rest = written] = /^([a-z]\w*)\s*:\s*(.*)$/is.exec(written) ?? [];
  const manager = MANAGERS.find((known) => known === prefix.toLowerCase());
  if (!manager) {
    const near = MANAGERS.find((known) => prefix.toLowerCase().startsWith(known));
    const hint = near ? `did you mean ${near}:?` : "start it with apt:, pip: or npm:, or with nothing for apt";
    return refuse(written, `names a package manager, "${prefix}", that Berth does not know`, hint);
  }
  const { pattern, examples } = SYNTAX[manager];
  const spec = rest.replace(/\s*([=<>!~^,[\]|@]+)\s*/g, "$1");
  // Closing up `jest @types/jest` would make one name of two.
  if (/\s/.test(spec) || /\s@\S+\//.test(rest))
    refuse(written, "is more than one word", "name one package a line, with no command or option");
  const [, name, constraint = ""] = pattern.exec(spec) ?? [];
  if (name === undefined || FILE_NAME.test(spec))
    return refuse(written, `is not the name of a package for ${manager}`, `write it like ${examples}`);
  const known = { apt: name.toLowerCase(), pip: pipName(name), npm: name }[manager];
  return { manager, name: known, constraint, text: `${manager}:${known}${constraint}` };
}

/** For a request or a recipe. Its output is the package's `text`. */
export const PackageText = z
  .string()
  .transform((line, context) => {
    try {
      return parsePackage(line).text;
    } catch (error) {
      if (!(error instanceof BerthError)) throw error;
      context.addIssue({ code: "custom", message: `must be a package, and ${error.message}; ${error.hint}` });
      return z.NEVER;
    }
  })
  .describe("A package: git, apt:jq=1.7.1-6, pip:requests>=2 or npm:typescript@5.");

export interface Manifest {
  packages: (Package & { line: number })[];
  mistakes: { line: number; text: string; message: string; hint: string }[];
}

/** One package a line; `#` begins a comment. A line that is wrong costs only itself. */
export function parseManifest(text: string): Manifest {
  const manifest: Manifest = { packages: [], mistakes: [] };
  const seen = new Map<string, Package & { line: number }>();
  for (const [index, whole] of text.split(/\r\n|\r|\n/).entries()) {
    const [line, written] = [index + 1, whole.replace(/(^|\s)#.*/s, "").trim()];
    if (written === "") continue;
    try {
      const found = { ...parsePackage(written), line };
      const earlier = seen.get(`${found.manager}:${found.name}`);
      if (earlier?.text === found.text) continue;
      // Each would undo the other at every boot.
      if (earlier) refuse(written, `is also on line ${earlier.line}, as ${earlier.text}`, "keep one of the two");
      if (seen.size === MAX_PACKAGES) refuse(written, `is past the limit of ${MAX_PACKAGES} packages`, "list fewer");
      seen.set(`${found.manager}:${found.name}`, found);
      manifest.packages.push(found);
    } catch (error) {
      if (!(error instanceof BerthError)) throw error;
      manifest.mistakes.push({ line, text: written.slice(0, 80), message: error.message, hint: error.hint });
    }
  }
  return manifest;
}
