import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../../../lib/programs.ts";
import { allEnded } from "../../../lib/waiting.ts";
import { runContained } from "../contained.ts";
import { FETCH_NODE } from "../recipes/files.ts";
import type { Build } from "../recipes/recipe.ts";
import { configureDebian } from "./configure.ts";
import type { Distribution } from "./distributions.ts";
import { aptSettings, withoutCredentials } from "./mirrors.ts";
import { followProgress, mmdebstrap } from "./mmdebstrap.ts";
import { BUILD_DPKG_OPTIONS } from "./recipe.ts";

/** Makes a root file system from nothing. */
export async function bootstrap(distribution: Distribution, build: Build): Promise<void> {
  const { root, scratch, source, env, signal, onProgress } = build;

  const keyring = join(scratch, "keys");
  await distribution.gatherKeys(keyring, source);
  const mirrors = build.mirror ? { main: build.mirror, security: undefined } : await distribution.hostMirrors();
  onProgress(`using ${mirrors ? `the mirror ${withoutCredentials(mirrors.main)}` : "mmdebstrap's default mirror"}`);
  // mmdebstrap copies this into the tree, and configureDebian takes it out again.
  const settings = join(scratch, "apt.conf");
  const logins = ['Dir::Etc::netrc "/etc/apt/auth.conf";', 'Dir::Etc::netrcparts "/etc/apt/auth.conf.d";'];
  await writeFile(settings, [...(await aptSettings()), ...logins, ""].join("\n"), { mode: 0o600 });

  const node = join(scratch, "node");
  const follow = followProgress(onProgress);
  // Node is fetched beside the packages, once the mirror has proved good, so that a bad one is reported at once.
  const mirrorWorks = Promise.withResolvers<boolean>();
  const fetchNode = () =>
    runContained("fetching Node", ["sh", join(source, FETCH_NODE), node], {
      env: { ...env, TMPDIR: scratch },
      signal,
      onLine: build.log,
      errorIn: (line) => /^(npm )?error.*/.exec(line)?.[0],
    });
  await allEnded([
    mmdebstrap({
      suite: distribution.suite,
      target: root,
      sources: mirrors && distribution.sources(mirrors),
      options: [
        `--aptopt=${settings}`,
        ...BUILD_DPKG_OPTIONS.map((option) => `--dpkgopt=${option}`),
        `--keyring=${keyring}`,
        "--variant=minbase",
        `--components=${distribution.components.join(",")}`,
        `--include=${distribution.packages.join(",")}`,
      ],
      signal,
      onLine(line) {
        build.log(line);
        follow(line);
        if (line.startsWith("I: extracting archives")) mirrorWorks.resolve(true);
      },
    })
      .then(() => mirrorWorks.resolve(true))
      .finally(() => mirrorWorks.resolve(false)),
    mirrorWorks.promise.then((works) => (works ? fetchNode() : undefined)),
  ]);

  onProgress("adding Node, and configuring");
  await run("cp", ["--archive", "--no-target-directory", node, join(root, "usr/local")]);
  await configureDebian(root);
}
