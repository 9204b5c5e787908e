// A stock host in QEMU, by emulation. It can reach nothing; SSH reaches it through a port on loopback.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Berth } from "@berth/sdk";
import { DEFAULT_HOME, homeAt } from "../../src/lib/home.ts";
import { run } from "../../src/lib/programs.ts";
import type { Suite } from "./debian-root.ts";
import { CACHE, CLONE_DISK, filesOf, SSH_KEY } from "./disks.ts";

const BOOT_MS = 600_000;

export interface StockHost extends AsyncDisposable {
  /** Root's client, through the server's socket. */
  berth: Berth;
  /** Runs a script that must succeed, in a login session, and returns what it printed. */
  sh(script: string, options?: { user?: "root" | "admin" }): Promise<string>;
  /** Shuts down in good order, and boots again. */
  reboot(): Promise<void>;
  /** Ends the emulator at once, with all that its kernel had not written, and boots again. */
  cutPower(): Promise<void>;
}

async function freePort(): Promise<number> {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const address = server.address();
  if (typeof address !== "object" || !address) throw new Error("no port is free");
  return address.port;
}

/** With --pdeathsig, so that no emulator outlives an interrupted test run. */
const spawnTied = (program: string, args: string[]) =>
  spawn("setpriv", ["--pdeathsig", "KILL", program, ...args], { stdio: ["ignore", "ignore", "inherit"] });

const hasEnded = (child: ChildProcess) => child.exitCode !== null || child.signalCode !== null;

async function end(child: ChildProcess | undefined): Promise<void> {
  if (!child || hasEnded(child)) return;
  child.kill("SIGKILL");
  await once(child, "exit");
}

export async function bootStockHost(suite: Suite): Promise<StockHost> {
  const files = filesOf(suite);
  const directory = await mkdtemp(join(CACHE, "run-"));
  const at = (name: string) => join(directory, name);
  const consoleLog = join(CACHE, `${suite}.console.log`);
  await rm(consoleLog, { force: true });
  const port = await freePort();
  const drives: string[] = [];
  for (const [index, base] of [files.disk, CLONE_DISK].entries()) {
    await run("qemu-img", ["create", "-q", "-f", "qcow2", "-F", "raw", "-b", base, at(`${index}.qcow2`)]);
    drives.push("-drive", `file=${at(`${index}.qcow2`)},if=virtio,discard=unmap`);
  }
  // norandmaps: with programs always at the same addresses, the emulator reuses its translations of them.
  const commandLine = "root=/dev/vda rw console=ttyS0 mitigations=off norandmaps";
  const qemu = [
    ["-nodefaults", "-no-reboot", "-display", "none", "-machine", "q35", "-accel", "tcg"],
    ["-cpu", "Westmere", "-smp", "2", "-m", "4G", "-device", "virtio-rng-pci", ...drives],
    ["-kernel", files.kernel, "-initrd", files.initrd, "-append", commandLine],
    ["-chardev", `file,id=console,append=on,path=${consoleLog}`, "-serial", "chardev:console"],
    ["-nic", `user,model=virtio-net-pci,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:${port}-:22`],
  ].flat();
  const ssh = (user: string) =>
    [
      ["-F", "none", "-i", SSH_KEY, "-p", String(port), "-l", user, "-S", at(`${user}.ssh`)],
      ["-o", "StrictHostKeyChecking=accept-new", "-o", `UserKnownHostsFile=${at("known_hosts")}`],
      ["-o", "BatchMode=yes", "-o", "LogLevel=QUIET", "-o", "ConnectTimeout=30", "-o", "StreamLocalBindUnlink=yes"],
      ["127.0.0.1"],
    ].flat();
  const sh: StockHost["sh"] = async (script, { user = "root" } = {}) =>
    (
      await run("ssh", [...ssh(user), "bash", "-e", "-o", "pipefail"], { input: `{\n${script}\n} </dev/null\n` })
    ).trimEnd();

  let emulator: ChildProcess | undefined;
  let tunnel: ChildProcess | undefined;

  async function boot(): Promise<void> {
    await end(tunnel);
    await rm(at("root.ssh"), { force: true });
    const started = spawnTied("qemu-system-x86_64", qemu);
    emulator = started;
    const deadline = performance.now() + BOOT_MS;
    // ssh makes its control socket once it has logged in, and exits while the host does not listen yet.
    while (!existsSync(at("root.ssh"))) {
      if (hasEnded(started) || performance.now() > deadline)
        throw new Error(`the host did not boot:\n${(await readFile(consoleLog, "utf8")).slice(-3000)}`);
      if (!tunnel || hasEnded(tunnel))
        tunnel = spawnTied("ssh", [
          "-M",
          "-N",
          "-L",
          `${at("berth.sock")}:${homeAt(DEFAULT_HOME).socket}`,
          ...ssh("root"),
        ]);
      await sleep(1000);
    }
  }

  async function dispose(): Promise<void> {
    await Promise.all([end(tunnel), end(emulator)]);
    await rm(directory, { recursive: true });
  }

  await boot().catch(async (error: unknown) => {
    await dispose();
    throw error;
  });
  return {
    berth: new Berth({ socketPath: at("berth.sock") }),
    sh,
    async reboot() {
      const off = emulator && once(emulator, "exit");
      await sh("systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1 systemctl reboot");
      await off;
      await boot();
    },
    async cutPower() {
      await end(emulator);
      await boot();
    },
    [Symbol.asyncDispose]: dispose,
  };
}
