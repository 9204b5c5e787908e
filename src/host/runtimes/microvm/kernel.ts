// The guest's kernel: Debian's for clouds, from the host's own mirror, made ready to boot quickly.
import { copyFile, mkdir, readdir, readFile, rename, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { zstdDecompress } from "node:zlib";
import { BUSYBOX, TOOLS_DIRECTORY } from "../../../contract/guest/layout.ts";
import { run } from "../../../lib/programs.ts";
import { DEBIAN } from "../../images/debian/distributions.ts";
import { aptSettings } from "../../images/debian/mirrors.ts";
import { mmdebstrap } from "../../images/debian/mmdebstrap.ts";
import { OFF_OVERLAY } from "../../storage/disk-layout.ts";
import { formatReadOnly } from "./format.ts";
import { kernelPaths } from "./installation.ts";

const BOOT_MODULES = ["virtio_blk", "virtio_net", "overlay"];

/** Fills `target` with what `kernelPaths` names. `source` is Berth's own directory, which has Debian's keys. */
export async function buildKernel(job: { target: string; scratch: string; source: string; busybox: string }) {
  const { scratch, busybox } = job;
  const paths = kernelPaths(job.target);
  const packages = await unpackPackages(scratch, job.source);
  const [release = ""] = await readdir(join(packages, "usr/lib/modules"));
  await mkdir(paths.bootModules, { recursive: true });
  await writeFile(paths.release, release);
  await writeFile(paths.vmlinux, await unpackKernel(await readFile(join(packages, "boot", `vmlinuz-${release}`))));

  // The lowest layer of every guest's root. It has the places to mount on, so that none is made on the machine's disk.
  const layer = join(scratch, "layer");
  const places = [TOOLS_DIRECTORY, "dev", "proc", "run", "sys", ...OFF_OVERLAY.map(({ guestPath }) => guestPath)];
  for (const path of [...places, "usr/lib", "usr/sbin"]) await mkdir(join(layer, path), { recursive: true });
  await symlink(BUSYBOX, join(layer, "usr/sbin/modprobe"));
  await rename(join(packages, "usr/lib/modules"), join(layer, "usr/lib/modules"));
  const modules = join(layer, "usr/lib/modules", release);
  const packed = (await readdir(modules, { recursive: true })).filter((path) => path.endsWith(".ko.xz"));
  await run(busybox, ["unxz", ...packed], { cwd: modules });
  await run(busybox, ["depmod", "-b", join(layer, "usr"), release]);
  for (const [index, path] of loadOrder(await readFile(join(modules, "modules.dep"), "utf8")).entries())
    await copyFile(join(modules, path), join(paths.bootModules, `${10 + index}-${basename(path)}`));
  await formatReadOnly(paths.systemDisk, layer);
}

async function unpackPackages(scratch: string, source: string): Promise<string> {
  const [target, keyring, settings] = [join(scratch, "packages"), join(scratch, "keys"), join(scratch, "apt.conf")];
  await DEBIAN.gatherKeys(keyring, source);
  await writeFile(settings, [...(await aptSettings()), ""].join("\n"), { mode: 0o600 });
  const mirrors = await DEBIAN.hostMirrors();
  await mmdebstrap({
    suite: DEBIAN.suite,
    target,
    sources: mirrors && DEBIAN.sources(mirrors),
    options: [`--aptopt=${settings}`, `--keyring=${keyring}`, "--variant=extract", "--include=linux-image-cloud-amd64"],
    onLine: () => undefined,
  });
  return target;
}

/** The program inside a bzImage, by the x86 boot protocol's header. QEMU enters it directly, with nothing to unpack. */
function unpackKernel(image: Buffer): Promise<Buffer> {
  const start = (image.readUInt8(0x1f1) + 1) * 512 + image.readUInt32LE(0x248);
  // The payload ends with its unpacked length.
  return promisify(zstdDecompress)(image.subarray(start, start + image.readUInt32LE(0x24c) - 4));
}

/** Each after those that it needs. One that is built in has no line. */
function loadOrder(dependencies: string): string[] {
  const lines = dependencies.split("\n").map((line) => line.split(/[: ]+/).filter(Boolean));
  const wanted = lines.filter(([path = ""]) => BOOT_MODULES.includes(basename(path, ".ko")));
  return [...new Set(wanted.flatMap((line) => line.toReversed()))];
}
