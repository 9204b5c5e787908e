import { existsSync } from "node:fs";
import { glob, mkdir, readFile, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../../../lib/programs.ts";
import { CLEAN_ENVIRONMENT } from "../contained.ts";
import { markUpdated, writeFiles } from "../recipes/steps.ts";
import { withoutCredentials } from "./mirrors.ts";
import { DISABLED_UNITS, FILES, MASKED_UNITS, ON_DEMAND_UNITS, REMOVED_PATHS, USER } from "./recipe.ts";

/** Turns a tree that mmdebstrap has just made into a machine's root. No guest has written to it, so its paths are safe. */
export async function configureDebian(root: string): Promise<void> {
  const inside = (...argv: string[]) => run("chroot", [root, ...argv], { env: CLEAN_ENVIRONMENT });
  const write = (path: string, text: string) => writeFiles(root, { [path]: { text } });

  for (const path of REMOVED_PATHS) await rm(join(root, path), { force: true });
  await writeFiles(root, FILES);
  await write("etc/apt/sources.list", withoutCredentials(await readFile(join(root, "etc/apt/sources.list"), "utf8")));

  // pip refuses to upgrade a package that lacks a RECORD, as Debian's do. With an empty one it removes nothing,
  // and puts the newer version in /usr/local, which comes first.
  for await (const info of glob("usr/lib/python3/dist-packages/*.dist-info", { cwd: root })) {
    await write(join(info, "RECORD"), "");
  }

  const account = ["--uid", String(USER.id), "--groups", USER.groups.join(","), "--shell", "/bin/bash"];
  await inside("useradd", "--create-home", "--user-group", ...account, USER.name);

  const installed = DISABLED_UNITS.filter((unit) => existsSync(join(root, "usr/lib/systemd/system", unit)));
  await inside("systemctl", "--root=/", "disable", ...installed);
  await inside("systemctl", "--root=/", "enable", "docker.socket");
  await inside("systemctl", "--root=/", "mask", ...MASKED_UNITS);
  const wanted = join(root, "etc/systemd/system/multi-user.target.wants");
  await mkdir(wanted, { recursive: true });
  for (const unit of ON_DEMAND_UNITS) {
    // A link to /dev/null here cancels the dependency, and leaves the unit itself usable.
    await symlink("/dev/null", join(wanted, unit));
  }
  for (const path of ["var/lib/docker", "var/lib/containerd"]) {
    await mkdir(join(root, path), { recursive: true, mode: 0o711 });
  }

  await inside("journalctl", "--update-catalog");
  await markUpdated(root);
}
