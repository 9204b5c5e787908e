// The emulated host's two disks. All that is slow under emulation is done here, on the real host, and cached.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { copyFile, cp, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { MARKER } from "../../src/cli/operator/home-directory.ts";
import { GiB } from "../../src/contract/units.ts";
import { openImages } from "../../src/host/images/store.ts";
import { formatLoopFile, mountLoopFile } from "../../src/host/storage/loop-file.ts";
import { DEFAULT_HOME, homeAt } from "../../src/lib/home.ts";
import { run } from "../../src/lib/programs.ts";
import { unless } from "../../src/lib/system-errors.ts";
import { makeHome } from "../harness/homes.ts";
import { CLONE } from "../setup/launcher.ts";
import { installDebian, packagesOf, type Suite } from "./debian-root.ts";

export const CACHE = process.env.BERTH_STOCK_CACHE || "/var/cache/berth-stock-host";
export const SSH_KEY = join(CACHE, "key");
export const CLONE_DISK = join(CACHE, "clone.img");

export const filesOf = (suite: Suite) => ({
  root: join(CACHE, `${suite}.root`),
  disk: join(CACHE, `${suite}.img`),
  kernel: join(CACHE, `${suite}.kernel`),
  initrd: join(CACHE, `${suite}.initrd`),
  recipe: join(CACHE, `${suite}.recipe`),
});

const SETTINGS = {
  "etc/hostname": "stock\n",
  "etc/hosts": "127.0.0.1 localhost stock\n",
  "etc/resolv.conf": "",
  "etc/fstab": "/dev/vda / ext4 defaults 0 0\n/dev/vdb /opt/berth ext4 defaults 0 0\n",
  // No gateway: the one link leads to the forwarded SSH port, and nowhere else.
  "etc/systemd/network/link.network": "[Match]\nName=en*\n[Network]\nAddress=10.0.2.15/24\nLinkLocalAddressing=no\n",
  "etc/sudoers.d/admin": "admin ALL=(ALL) NOPASSWD: ALL\n",
};

/** Debian, with a home that holds nothing but a pool file with the base image. */
export async function prepareSystemDisk(suite: Suite): Promise<void> {
  const files = filesOf(suite);
  await mkdir(CACHE, { recursive: true, mode: 0o700 });
  if (!existsSync(SSH_KEY)) await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", SSH_KEY]);
  const key = await readFile(`${SSH_KEY}.pub`, "utf8");
  await using source = await makeHome();
  const digests = (await openImages(source.pool).list()).map(({ digest }) => digest);
  const recipe = createHash("sha256")
    .update(JSON.stringify([packagesOf(suite), SETTINGS, key, digests]))
    .digest("hex");
  if ((await unless("ENOENT", readFile(files.recipe, "utf8"))) === recipe) return;

  process.stderr.write(`==> Building the ${suite} host's disk in ${CACHE}\n`);
  const { root } = files;
  const clear = (...paths: string[]) => run("rm", ["-rf", "--one-file-system", ...paths]);
  await clear(files.recipe, root, files.disk);
  await installDebian(suite, root);
  await run("useradd", ["--root", root, "--create-home", "--shell", "/bin/bash", "admin"]);
  const keys = { "root/.ssh/authorized_keys": key, "home/admin/.ssh/authorized_keys": key };
  for (const [path, text] of Object.entries({ ...SETTINGS, ...keys })) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
  await run("chroot", [root, "systemctl", "enable", "systemd-networkd"]);
  await seedHome(join(root, DEFAULT_HOME), source.pool);

  for (const name of await readdir(join(root, "boot"))) {
    if (name.startsWith("vmlinuz-")) await copyFile(join(root, "boot", name), files.kernel);
    if (name.startsWith("initrd.img-")) await copyFile(join(root, "boot", name), files.initrd);
  }
  await makeDisk(root, files.disk, "24G");
  await clear(root);
  await writeFile(files.recipe, recipe);
}

/** The pool has no quotas yet, so the emulated kernel chooses their kind. */
async function seedHome(path: string, sourcePool: string): Promise<void> {
  const home = homeAt(path);
  await mkdir(home.poolMount, { recursive: true });
  await writeFile(join(home.root, MARKER), "1\n");
  await formatLoopFile(home.poolFile, 4 * GiB);
  await mountLoopFile(home.poolFile, home.poolMount);
  try {
    const [images, target] = [openImages(sourcePool), join(home.poolMount, "images")];
    await mkdir(target);
    for (const { digest } of await images.list())
      await run("sh", ["-c", 'btrfs -q send "$1" | btrfs -q receive "$2"', "sh", images.rootOf(digest), target]);
    await copyFile(join(sourcePool, "images/index.json"), join(target, "index.json"));
  } finally {
    await run("umount", [home.poolMount]);
  }
}

/** This clone as it stands, built, with its own Node and only the dependencies that users get. */
export async function prepareCloneDisk(): Promise<void> {
  const copy = join(CACHE, "clone");
  for (const path of [
    "berth",
    "scripts",
    "src",
    "console",
    "sdk",
    "package.json",
    "package-lock.json",
    "tsconfig.json",
    ".npmrc",
  ]) {
    await rm(join(copy, path), { recursive: true, force: true });
    await cp(join(CLONE, path), join(copy, path), { recursive: true, verbatimSymlinks: true });
  }
  await cp(process.execPath, join(copy, ".runtime/bin/node"));
  await run(join(copy, "scripts/bootstrap"), []);
  await makeDisk(copy, CLONE_DISK, "2G");
}

async function makeDisk(directory: string, file: string, size: string): Promise<void> {
  await rm(`${file}.new`, { force: true });
  await run("mkfs.ext4", ["-q", "-d", directory, `${file}.new`, size]);
  await rename(`${file}.new`, file);
}
