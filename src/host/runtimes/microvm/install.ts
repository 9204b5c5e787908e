// `setup --with microvm`.
import { existsSync } from "node:fs";
import { mkdir, open, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Accelerator } from "../../../contract/api/machines.ts";
import { BerthError } from "../../../contract/errors.ts";
import { MiB } from "../../../contract/units.ts";
import { writeAtomically } from "../../../lib/atomic-file.ts";
import type { Home } from "../../../lib/home.ts";
import { run } from "../../../lib/programs.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import { within } from "../../../lib/waiting.ts";
import { BASE_IMAGE, openImages } from "../../images/store.ts";
import { cgroupAt, findCgroupLayout } from "../../linux/cgroups.ts";
import { NOBODY } from "../../linux/id-ranges.ts";
import { homeCgroup } from "../../machines/boot-record.ts";
import { trialInitramfs } from "./initramfs.ts";
import { type Installation, installationPaths, KVM, QEMU } from "./installation.ts";
import { startQemu } from "./jail.ts";
import { buildKernel } from "./kernel.ts";
import { openAsFile } from "./launch.ts";
import { bareMachine } from "./qemu.ts";
import { openAsDisk } from "./shared-files.ts";

/** In CPU time, so that a busy host does not fail its trial. A KVM that needs more is no better than emulation. */
const TRIAL_CPU_SECONDS: Record<Accelerator, number> = { kvm: 3, emulation: 60 };
const TRIAL_DEADLINE_MS: Record<Accelerator, number> = { kvm: 30_000, emulation: 300_000 };
const BOOTED = "berth-trial-booted";

/** Why a kernel does not boot this way, or null if it does. /dev/kvm can open, and still run nothing. */
async function trialBoot(home: Home, accelerator: Accelerator, board: string, busybox: string): Promise<string | null> {
  if (accelerator === "kvm" && !existsSync(KVM)) return `this host has no ${KVM}`;
  const { draft: directory, vmlinux } = installationPaths(home);
  const cgroupPath = `${homeCgroup(home)}-trial`;
  const cgroup = cgroupAt(await findCgroupLayout(), cgroupPath);
  const clear = () => cgroup.destroy().then(() => rm(directory, { recursive: true, force: true }));
  await clear();
  await using held = new AsyncDisposableStack();
  held.defer(clear);
  await mkdir(directory);
  const kernel = held.use(await open(vmlinux));
  const initramfs = held.use(await openAsFile(join(directory, "initramfs"), await trialInitramfs(busybox, BOOTED)));
  const qemu = await startQemu({
    directory,
    argv: bareMachine({ accelerator, board, processors: 1, ram: 192 * MiB }),
    fds: [kernel.fd, initramfs.fd],
    user: NOBODY,
    accelerator,
    cgroupPath: `/${cgroupPath}`,
    cpuSeconds: TRIAL_CPU_SECONDS[accelerator],
  });
  await within(qemu.ended, TRIAL_DEADLINE_MS[accelerator]);
  const said = qemu.printed.brief();
  if (said.includes(BOOTED)) return null;
  return `a trial boot with ${accelerator === "kvm" ? "KVM" : "it"} ${said ? `failed: ${said.slice(-300)}` : "did not finish in time"}`;
}

/** Safe to repeat. The kernel stays as it is, and KVM is tried anew. `source` is Berth's own directory. */
export async function installMicrovm(job: { home: Home; poolRoot: string; source: string }): Promise<Installation> {
  const { home, poolRoot } = job;
  if (process.arch !== "x64")
    throw new BerthError("unsupported", "the microvm tier needs an x86-64 host", { hint: "use the gvisor tier" });
  const paths = installationPaths(home);
  const images = openImages(poolRoot);
  const base = images.rootOf((await images.find(BASE_IMAGE))?.digest ?? "");
  const busybox = join(base, "usr/bin/busybox");
  const failure = (why: string, cause?: unknown): BerthError =>
    new BerthError("unavailable", `cannot install the microvm tier: ${why}`, {
      hint: `check that \`apt-get update\` and \`${QEMU} --version\` work, and run this again`,
      cause,
    });

  if (!existsSync(paths.kernel)) {
    // QEMU's user must be able to read what is made.
    const mask = process.umask(0o022);
    await rm(paths.draft, { recursive: true, force: true });
    await mkdir(paths.draft, { recursive: true });
    try {
      const target = join(paths.draft, "kernel");
      await buildKernel({ target, scratch: paths.draft, source: job.source, busybox });
      await run("sync", ["--file-system", target]);
      await rename(target, paths.kernel);
    } catch (cause) {
      throw failure(messageOf(cause), cause);
    } finally {
      process.umask(mask);
      await rm(paths.draft, { recursive: true, force: true });
    }
  }

  const board = /^q35 .*alias of (pc-q35-[\w.-]+)/m.exec(await run(QEMU, ["-machine", "help"]))?.[1];
  if (!board) throw failure("this QEMU has no q35 board");
  const whyNotKvm = await trialBoot(home, "kvm", board, busybox);
  const whyNot = whyNotKvm && (await trialBoot(home, "emulation", board, busybox));
  if (whyNot) throw failure(`only emulation is left, and ${whyNot}`);
  // Now, so that the first machine need not wait for it.
  await (await openAsDisk(poolRoot, "image", base)).close();

  const installation: Installation = { version: 1, kernel: await readFile(paths.release, "utf8"), board, whyNotKvm };
  await writeAtomically(paths.record, `${JSON.stringify(installation, null, 2)}\n`);
  return installation;
}
