// What `setup --with microvm` leaves in the home.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Accelerator } from "../../../contract/api/machines.ts";
import type { Home } from "../../../lib/home.ts";
import { unless } from "../../../lib/system-errors.ts";

export const QEMU = "/usr/bin/qemu-system-x86_64";
export const KVM = "/dev/kvm";

/** Each host package, with what is needed of it. */
export const MICROVM_PACKAGES = { "qemu-system-x86": [QEMU], e2fsprogs: ["mke2fs", "debugfs"] };

/** How many times longer a guest may take. Emulation is slower still, but most deadlines have room to begin with. */
export const PATIENCE: Record<Accelerator, number> = { kvm: 1, emulation: 8 };

const Installation = z.object({
  version: z.literal(1),
  /** The guest kernel's release. */
  kernel: z.string(),
  /** QEMU's name for one version of its q35 board. Saved state needs the same one. */
  board: z.string(),
  /** Why KVM is not used, or null if a trial boot showed that it works. */
  whyNotKvm: z.string().nullable(),
});
export type Installation = z.output<typeof Installation>;

export function installationPaths(home: Home) {
  const root = join(home.root, "runtimes/microvm");
  const kernel = join(root, "kernel");
  return { root, record: join(root, "installed.json"), draft: join(root, "draft"), kernel, ...kernelPaths(kernel) };
}

export function kernelPaths(directory: string): Record<"vmlinux" | "release" | "bootModules" | "systemDisk", string> {
  return {
    vmlinux: join(directory, "vmlinux"),
    release: join(directory, "release"),
    bootModules: join(directory, "boot-modules"),
    systemDisk: join(directory, "system.img"),
  };
}

export async function readInstallation(home: Home): Promise<Installation | undefined> {
  const text = await unless("ENOENT", readFile(installationPaths(home).record, "utf8"));
  if (text === undefined || !existsSync(QEMU)) return undefined;
  const found = Installation.parse(JSON.parse(text));
  // The home may have moved to another host since the trial.
  return found.whyNotKvm || existsSync(KVM) ? found : { ...found, whyNotKvm: `${KVM} is gone` };
}

export const acceleratorOf = ({ whyNotKvm }: Installation): Accelerator => (whyNotKvm ? "emulation" : "kvm");

export function describeInstallation({ kernel, whyNotKvm }: Installation): string {
  const how = whyNotKvm ? `by emulation, which is many times slower than KVM (${whyNotKvm})` : "with KVM";
  return `QEMU runs Linux ${kernel} ${how}`;
}
