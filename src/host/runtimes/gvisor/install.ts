// runsc is one static program, so Debian 13's runs on any host. It is unpacked under the home, and no package is installed.
import { chmod, mkdir, readdir, readlink, rename, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../../contract/errors.ts";
import type { Home } from "../../../lib/home.ts";
import { run } from "../../../lib/programs.ts";
import { messageOf, unless } from "../../../lib/system-errors.ts";
import { gatherKeys } from "../../images/debian/keyring.ts";
import { aptSettings, hostMirrors, sourcesList, withoutCredentials } from "../../images/debian/mirrors.ts";
import { SUITE } from "../../images/debian/recipe.ts";
import { readImageSources } from "../../network/apt-sources.ts";

/** A file for each version, since running machines go on with theirs, and a link `current`. */
const runscDirectory = (home: Home): string => join(home.root, "runtimes", "gvisor");

export async function findRunsc(home: Home): Promise<{ version: string; program: string } | undefined> {
  const version = await unless("ENOENT", readlink(join(runscDirectory(home), "current")));
  return version === undefined ? undefined : { version, program: join(runscDirectory(home), version) };
}

/** With an apt of its own, which checks signatures as the host's does and touches none of its state. */
async function download(scratch: string, options: { sources: string; bundledKeys: string }): Promise<string> {
  const at = (name: string): string => join(scratch, name);
  await gatherKeys(at("keys"), { bundled: options.bundledKeys });
  for (const name of ["lists", "cache", "none"]) await mkdir(at(name));
  await writeFile(at("sources.list"), options.sources);
  const places = {
    "Etc::Parts": "none",
    "Etc::SourceList": "sources.list",
    "Etc::SourceParts": "none",
    "Etc::PreferencesParts": "none",
    "Etc::TrustedParts": "keys",
    "State::Lists": "lists",
    Cache: "cache",
  };
  const settings = Object.entries(places).map(([name, path]) => `Dir::${name} ${JSON.stringify(at(path))};`);
  // Its own user cannot enter the home.
  await writeFile(at("apt.conf"), [...(await aptSettings()), ...settings, 'APT::Sandbox::User "root";'].join("\n"));
  const env = { ...process.env, APT_CONFIG: at("apt.conf"), LC_ALL: "C" };
  await run("apt-get", ["--quiet", "--error-on=any", "update"], { env });
  await run("apt-get", ["--quiet", "download", "runsc"], { env, cwd: scratch });
  const file = (await readdir(scratch)).find((name) => name.endsWith(".deb"));
  if (!file) throw new Error("apt downloaded nothing");
  return at(file);
}

/** Brings the newest runsc that the host's mirror has, and returns its version. */
export async function installRunsc(home: Home, options: { bundledKeys: string; baseImage: string }): Promise<string> {
  const directory = runscDirectory(home);
  const scratch = join(directory, "download");
  const clear = (): Promise<void> => rm(scratch, { recursive: true, force: true });
  await clear();
  await mkdir(scratch, { recursive: true, mode: 0o700 });
  await using _scratch = { [Symbol.asyncDispose]: clear };
  try {
    const mirrors = await hostMirrors();
    // A host that is not Debian has no mirror of it, but the base image was built from one.
    const sources = mirrors ? sourcesList(mirrors, SUITE) : await readImageSources(options.baseImage);
    const deb = await download(scratch, { ...options, sources });
    const version = (await run("dpkg-deb", ["--field", deb, "Version"])).trim();
    await run("dpkg-deb", ["--extract", deb, join(scratch, "files")]);
    const program = join(scratch, "files/usr/bin/runsc");
    // It starts itself again as the machine's own user.
    await chmod(program, 0o755);
    await run(program, ["--version"]);
    await run("sync", [program]);
    await rename(program, join(directory, version));
    await symlink(version, join(scratch, "current"));
    await rename(join(scratch, "current"), join(directory, "current"));
    return version;
  } catch (cause) {
    throw new BerthError("unavailable", `cannot install gVisor: ${withoutCredentials(messageOf(cause))}`, {
      hint: "check that `apt-get update` works, and run this again",
      cause,
    });
  }
}
