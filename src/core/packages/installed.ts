// What is installed in a machine, read from its package managers' own records. No program is started.
import { z } from "zod";
import { hasCode } from "../../contract/errors.ts";
import { NOTES_DIRECTORY } from "../../contract/guest/installer.ts";
import { type Manager, type Package, pipName } from "../../contract/packages.ts";
import { MiB } from "../../contract/units.ts";
import type { GuestFiles } from "../../host/interface/guest.ts";
import { mapLimited } from "../../lib/turns.ts";
import { DPKG_STATUS, installedByDpkg } from "./dpkg.ts";
import { readGuestText } from "./guest-text.ts";

/** For each package with a range, the version that its manager last accepted. So Berth need not judge ranges itself. */
const ACCEPTED = `${NOTES_DIRECTORY}/accepted.json`;
const Accepted = z.object({ version: z.literal(1), packages: z.record(z.string(), z.string()) });

const MAX_DIRECTORIES = 16;
const MAX_PAGES = 20;

/** Names, and their versions. */
type Versions = Map<string, string>;

const read = async (files: GuestFiles, file: string, maxBytes?: number): Promise<string> =>
  (await readGuestText(file, (path) => files.read({ path }), maxBytes)) ?? "";

async function readJson<T>(files: GuestFiles, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const text = await read(files, path, MiB);
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // A record that is missing or damaged vouches for nothing, so the package manager is asked.
    return undefined;
  }
}

async function namesIn(files: GuestFiles, path: string): Promise<string[]> {
  const names: string[] = [];
  try {
    for (let pages = 0, cursor: string | undefined; pages < MAX_PAGES && (pages === 0 || cursor); pages++) {
      const page = await files.list({ path, cursor, limit: 1000 });
      names.push(...page.items.map((item) => item.name));
      cursor = page.nextCursor ?? undefined;
    }
  } catch (error) {
    if (!hasCode(error, "file_not_found", "invalid_argument")) throw error;
  }
  return names;
}

/** Where the manager said that it installs, or else where it usually does. */
async function directoriesOf(files: GuestFiles, manager: Manager, usual: () => Promise<string[]>): Promise<string[]> {
  const noted = (await read(files, `${NOTES_DIRECTORY}/${manager}-paths`, MiB)).split("\n");
  const directories = noted.filter((path) => /^\/.*(-packages|node_modules)$/.test(path));
  return (directories.length > 0 ? directories : await usual()).slice(0, MAX_DIRECTORIES);
}

const READERS: Record<Manager, (files: GuestFiles, wanted: Package[]) => Promise<Versions>> = {
  async apt(files) {
    const all = installedByDpkg(await read(files, DPKG_STATUS));
    const virtual = all.flatMap(({ provides }) => provides.map((name) => [name, "provided"] as const));
    const real = all.flatMap(({ name, architecture, version }) =>
      [name, `${name}:${architecture}`].map((known) => [known, version] as const),
    );
    return new Map([...virtual, ...real]);
  },

  async pip(files) {
    const directories = await directoriesOf(files, "pip", async () => {
      const found: string[] = [];
      for (const lib of ["/usr/local/lib", "/usr/lib"]) {
        for (const python of (await namesIn(files, lib)).filter((name) => /^python3[\d.]*$/.test(name)))
          found.push(`${lib}/${python}/dist-packages`, `${lib}/${python}/site-packages`);
      }
      return found;
    });
    const versions: Versions = new Map();
    for (const entry of (await Promise.all(directories.map((path) => namesIn(files, path)))).flat()) {
      const [, name, version] = /^([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info$/.exec(entry) ?? [];
      // The first is the one that Python imports.
      if (name && version && !versions.has(pipName(name))) versions.set(pipName(name), version);
    }
    return versions;
  },

  async npm(files, wanted) {
    const usual = async (): Promise<string[]> => ["/usr/local/lib/node_modules", "/usr/lib/node_modules"];
    const versions: Versions = new Map();
    for (const root of await directoriesOf(files, "npm", usual)) {
      await mapLimited(wanted, 4, async ({ name }) => {
        const found = await readJson(files, `${root}/${name}/package.json`, z.object({ version: z.string() }));
        if (found && !versions.has(name)) versions.set(name, found.version);
      });
    }
    return versions;
  },
};

/** The version that is installed of each package, by its `text`. */
async function versionsOf(files: GuestFiles, packages: Package[]): Promise<Map<string, string | undefined>> {
  const found = new Map<string, string | undefined>();
  for (const [manager, wanted] of Map.groupBy(packages, (each) => each.manager)) {
    const versions = await READERS[manager](files, wanted);
    for (const { name, text } of wanted) found.set(text, versions.get(name));
  }
  return found;
}

const acceptedIn = async (files: GuestFiles): Promise<Record<string, string>> =>
  (await readJson(files, ACCEPTED, Accepted))?.packages ?? {};

export async function missingPackages<P extends Package>(files: GuestFiles, packages: P[]): Promise<P[]> {
  const versions = await versionsOf(files, packages);
  const accepted = packages.some((each) => each.constraint) ? await acceptedIn(files) : {};
  return packages.filter(({ text, constraint }) => {
    const version = versions.get(text);
    if (version === undefined) return true;
    return constraint !== "" && constraint.replace(/^(==?|@)/, "") !== version && accepted[text] !== version;
  });
}

/** Call it with the packages that their managers have just installed. */
export async function noteAccepted(files: GuestFiles, packages: Package[]): Promise<void> {
  const ranged = packages.filter((each) => each.constraint);
  if (ranged.length === 0) return;
  const all = { ...(await acceptedIn(files)), ...Object.fromEntries(await versionsOf(files, ranged)) };
  const content = Buffer.from(`${JSON.stringify({ version: 1, packages: all })}\n`);
  await files.write({ path: ACCEPTED }, ReadableStream.from([content]));
}
