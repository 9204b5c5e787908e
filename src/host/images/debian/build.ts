import { appendFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../../contract/errors.ts";
import { run } from "../../../lib/programs.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import { allEnded } from "../../../lib/waiting.ts";
import { configureDebian } from "./configure.ts";
import { gatherKeys } from "./keyring.ts";
import { hostMirrors, sourcesList, transportSettings, withoutCredentials } from "./mirrors.ts";
import { followProgress, mmdebstrap } from "./mmdebstrap.ts";
import { BUILD_DPKG_OPTIONS, PACKAGES, SUITE } from "./recipe.ts";

export interface DebianBuild {
  /** Empty; becomes the root. */
  directory: string;
  /** Deleted before and after, so that an interrupted build leaves nothing for good. */
  scratch: string;
  /** Gets all that the build prints. */
  logFile: string;
  /** Debian's keys, for a host that lacks them. */
  bundledKeys: string;
  /** Unpacks Node and npm under a prefix. */
  fetchNode(prefix: string): Promise<void>;
  onProgress: (stage: string, detail?: string) => void;
}

/** Makes the base image's root file system. */
export async function buildDebian(build: DebianBuild): Promise<void> {
  await writeFile(build.logFile, "", { mode: 0o600 });
  const clear = () => rm(build.scratch, { recursive: true, force: true });
  await clear();
  await mkdir(build.scratch, { mode: 0o700 });
  // Packages and the recipe count on the usual mask, whatever the operator's is.
  const mask = process.umask(0o022);
  try {
    await assemble(build);
  } catch (cause) {
    appendFileSync(build.logFile, `${messageOf(cause)}\n`);
    throw new BerthError("unavailable", `cannot build the base image: ${messageOf(cause)}`, {
      hint: `the full log is ${build.logFile}; check that \`apt-get update\` and \`npm ping\` work, and run this again`,
      cause,
    });
  } finally {
    process.umask(mask);
    await clear();
  }
}

async function assemble(build: DebianBuild): Promise<void> {
  const { directory, scratch, logFile, onProgress } = build;
  const log = (line: string) => appendFileSync(logFile, `${line}\n`);

  const mirrors = await hostMirrors();
  onProgress(
    `using ${mirrors ? `the host's mirror, ${withoutCredentials(mirrors.main)}` : "mmdebstrap's default mirror"}`,
  );
  // mmdebstrap copies this into the tree, and configureDebian takes it out again.
  const aptSettings = join(scratch, "apt.conf");
  await writeFile(aptSettings, await aptConfiguration(), { mode: 0o600 });
  const keyring = join(scratch, "keys");
  await gatherKeys(keyring, { bundled: build.bundledKeys });

  const node = join(scratch, "node");
  const follow = followProgress(onProgress);
  await allEnded([
    mmdebstrap({
      suite: SUITE,
      target: directory,
      sources: mirrors && sourcesList(mirrors, SUITE),
      options: [
        `--aptopt=${aptSettings}`,
        ...BUILD_DPKG_OPTIONS.map((option) => `--dpkgopt=${option}`),
        `--keyring=${keyring}`,
        "--variant=minbase",
        `--include=${PACKAGES.join(",")}`,
      ],
      onLine(line) {
        log(line);
        follow(line);
      },
    }),
    build.fetchNode(node),
  ]);

  onProgress("adding Node, and configuring");
  await run("cp", ["--archive", "--no-target-directory", node, join(directory, "usr/local")]);
  await configureDebian(directory);
}

async function aptConfiguration(): Promise<string> {
  const lines = [
    'Acquire::Languages "none";',
    'Acquire::Retries "3";',
    'Dir::Etc::netrc "/etc/apt/auth.conf";',
    'Dir::Etc::netrcparts "/etc/apt/auth.conf.d";',
    ...transportSettings(await run("apt-config", ["dump"])),
  ];
  return `${lines.join("\n")}\n`;
}
