// What recipes are made of.
import { chmod, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { run } from "../../../lib/programs.ts";
import { CLEAN_ENVIRONMENT, runContained } from "../contained.ts";
import { aptSettings, hostMirrors, sourcesList } from "../debian/mirrors.ts";
import { aptError } from "../debian/mmdebstrap.ts";
import { BUILD_DPKG_OPTIONS, SUITE } from "../debian/recipe.ts";
import type { Build, ImageFiles } from "./recipe.ts";

export async function writeFiles(root: string, files: ImageFiles): Promise<void> {
  for (const [path, { text, mode = 0o644 }] of Object.entries(files)) {
    const file = join(root, path);
    await mkdir(dirname(file), { recursive: true, mode: 0o755 });
    // It may be a link, which would lead out of the tree.
    await rm(file, { force: true });
    await writeFile(file, text);
    await chmod(file, mode);
  }
}

/**
 * $1 is the root and $2 a directory of settings. What apt needs of the host, and all that it leaves behind, is on
 * mounts that end with this script, so that the image gets neither passwords nor lists.
 */
const APT_INSTALL = `
root=$1 settings=$2
shift 2
mount -t proc proc "$root/proc"
for path in dev run tmp var/lib/apt/lists var/cache/apt; do mount -t tmpfs tmpfs "$root/$path"; done
for device in null zero random urandom; do touch "$root/dev/$device" && mount --bind "/dev/$device" "$root/dev/$device"; done
ln -s /proc/self/fd "$root/dev/fd"
for file in /etc/resolv.conf /etc/hosts /etc/ssl/certs/ca-certificates.crt; do
  [ ! -e "$file" ] || { cp "$file" "$root/run/copy" && mount --bind "$root/run/copy" "$root$file" && rm "$root/run/copy"; }
done
cp "$settings"/* "$root/run"
cat /etc/apt/auth.conf /etc/apt/auth.conf.d/*.conf >"$root/run/auth.conf" 2>/dev/null || true
export APT_CONFIG=/run/apt.conf DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1
chroot "$root" apt-get update --error-on=any
chroot "$root" apt-get install --yes --no-install-recommends "$@"
`;

/** Adds Debian's packages to an image that stands on the base image. They start no service during the build. */
export async function aptInstall(build: Build, packages: string[]): Promise<void> {
  const { root, log, signal } = build;
  const mirrors = build.mirror ? { main: build.mirror, security: undefined } : await hostMirrors();
  const settings = join(build.scratch, "apt");
  const lines = [
    ...(await aptSettings()),
    'Dir::Etc::netrc "/run/auth.conf";',
    'Dir::Etc::SourceList "/run/sources.list";',
    ...BUILD_DPKG_OPTIONS.map((option) => `DPkg::Options:: "--${option}";`),
  ];
  const sources = mirrors ? sourcesList(mirrors, SUITE) : await readFile(join(root, "etc/apt/sources.list"), "utf8");
  await writeFiles(settings, { "apt.conf": { text: `${lines.join("\n")}\n` }, "sources.list": { text: sources } });

  const noServices = "usr/sbin/policy-rc.d";
  await writeFiles(root, { [noServices]: { text: "#!/bin/sh\nexit 101\n", mode: 0o755 } });
  await runContained("apt", ["sh", "-ec", APT_INSTALL, "sh", root, settings, ...packages], {
    env: CLEAN_ENVIRONMENT,
    errorIn: aptError,
    onLine: log,
    signal,
  });
  await rm(join(root, noServices));
  await markUpdated(root);
}

/** Installs into /usr/local through the host's npm and its settings. No package's script runs. */
export async function npmInstall(build: Build, packages: string[]): Promise<void> {
  const { env, signal } = build;
  // With another prefix, npm would look for the host's settings there.
  const settings = (await run("npm", ["config", "get", "globalconfig"], { env, cwd: "/" })).trim();
  const where = [`--prefix=${join(build.root, "usr/local")}`, `--globalconfig=${settings}`];
  const flags = ["--global", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier"];
  await runContained("npm", ["npm", "install", ...flags, ...where, ...packages], {
    env,
    errorIn: (line) => /^npm error .*/.exec(line)?.[0],
    onLine: build.log,
    signal,
  });
}

/** Call it last, so that the marks are newer than /usr: otherwise each machine rebuilds its caches when it first boots. */
export const markUpdated = (root: string): Promise<void> =>
  writeFiles(root, { "etc/.updated": { text: "" }, "var/.updated": { text: "" } });
