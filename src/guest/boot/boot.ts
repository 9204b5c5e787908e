// When systemd starts. Its boot costs far more than a command does, so the first command goes first.
import { existsSync, mkdirSync } from "node:fs";
import type { GuestSettings, Invocation } from "../../contract/guest/calls.ts";
import { BOOT_SIGNAL, BUSYBOX, POWER_OFF_SIGNAL, SYSTEMD_PATHS } from "../../contract/guest/layout.ts";
import { attempt, causeOf, report } from "../failures.ts";
import { libc } from "../linux/libc.ts";
import { readSmallFile } from "../linux/small-files.ts";
import { outputOf } from "../tools.ts";
import { patience } from "../vm/kernel.ts";
import { runGeneratorsAhead } from "./generators.ts";
import { applyIdentity } from "./identity.ts";
import { watchForRush } from "./rush.ts";
import { type StandIn, standIn } from "./stand-ins.ts";
import { UNIT_DIRECTORY, writeSystemdSettings } from "./systemd-settings.ts";

const AFTER_FIRST_COMMAND_MS = 250;
const AFTER_CONFIGURE_MS = 2000;
/** A unit that never finishes starting must not lock its owner out. */
const BOOT_DEADLINE_MS = 25_000;

/** Programs that need systemd through something that has no stand-in: the bus, the journal, its tmpfiles. */
const NEEDS_SYSTEMD =
  /(?<![\w.-])((system|journal|login|hostname|timedate|locale|bus)ctl|systemd-[a-z-]+|service|docker|dockerd|containerd|ctr|apt|apt-get|dpkg)(?![\w.-])/;

export interface Boot {
  configure(settings: GuestSettings): void;
  /** Resolves when a program may start. */
  admit(invocation: Invocation): Promise<void>;
  commandEnded(): void;
  /** The machine is stopping, so there is no point in starting systemd, or in waiting for it. */
  cancel(): void;
  powerOff(): void;
}

const isSystemdRunning = () => readSmallFile("/proc/1/comm")?.trim() === "systemd";

function startsDocker(): boolean {
  const wants = ["sockets.target.wants/docker.socket", "multi-user.target.wants/docker.service"];
  return wants.some((link) => existsSync(`/etc/systemd/system/${link}`));
}

/** systemd exits, and the machine with it, if it cannot fork as it starts. A first command may have taken every pid. */
async function hasRoomForProcesses(): Promise<boolean> {
  const said = await outputOf(
    [BUSYBOX, "sh", "-c", ": | : | : | : | : | : | : | : && echo room"],
    5000 * patience(),
  ).catch(causeOf);
  return said === "room\n";
}

export function createBoot(): Boot {
  const configured = Promise.withResolvers<void>();
  const standIns: StandIn[] = [];
  let phase: "unconfigured" | "deferred" | "booting" | "over" = "unconfigured";
  let whileUnclaimed: GuestSettings | undefined;
  let holdCommands = false;
  let isCancelled = false;
  let booting: Promise<void> | undefined;
  let control: StandIn | undefined;
  let looksForLull = false;
  let bootAt = Infinity;
  let timer: Timer | undefined;

  async function untilBooted(): Promise<void> {
    const deadline = performance.now() + BOOT_DEADLINE_MS * patience();
    for (; phase === "booting" && performance.now() < deadline; await Bun.sleep(10 * patience())) {
      if (control && !control.isReplaced()) continue;
      const state = await outputOf(["systemctl", "is-system-running", "--wait"], deadline - performance.now());
      if (/^(running|degraded|maintenance|stopping)/.test(state)) return;
    }
  }

  async function startSystemd(): Promise<void> {
    writeSystemdSettings();
    await runGeneratorsAhead().catch((error: unknown) => report("running generators", error));
    if (!isCancelled) libc.kill(1, BOOT_SIGNAL);
  }

  function boot(): Promise<void> {
    if (phase !== "deferred") return booting ?? Promise.resolve();
    phase = "booting";
    if (!isSystemdRunning()) void startSystemd();
    booting = untilBooted()
      .catch((error: unknown) => report("waiting for systemd", error))
      .then(async () => {
        phase = "over";
        await Promise.allSettled(standIns.map((socket) => socket.retire()));
      });
    return booting;
  }

  function defer(): void {
    // Programs take this directory to mean that systemd is there to be asked.
    mkdirSync(UNIT_DIRECTORY, { recursive: true });
    control = standIn({ path: "/run/systemd/private", mode: 0o700, gid: 0, boot });
    standIns.push(control);
    if (!startsDocker()) return;
    const gid = Number(/^docker:[^:]*:(\d+):/m.exec(readSmallFile("/etc/group") ?? "")?.[1] ?? 0);
    standIns.push(standIn({ path: "/run/docker.sock", mode: 0o660, gid, boot }));
  }

  function bootIn(usualMs: number): void {
    const delayMs = usualMs * patience();
    if (phase !== "deferred" || performance.now() + delayMs >= bootAt) return;
    bootAt = performance.now() + delayMs;
    clearTimeout(timer);
    timer = setTimeout(() => void bootIfThereIsRoom(), delayMs);
  }

  /** Other machines' first commands go first too. The timer from `release` bounds the wait. */
  function bootAfterRush(): void {
    if (phase !== "deferred" || looksForLull) return;
    looksForLull = true;
    const wasRush = watchForRush();
    setTimeout(() => {
      looksForLull = false;
      if (wasRush()) bootAfterRush();
      else bootIn(0);
    }, AFTER_FIRST_COMMAND_MS * patience());
  }

  async function bootIfThereIsRoom(): Promise<void> {
    if (phase !== "deferred") return;
    if (await hasRoomForProcesses()) return await boot();
    bootAt = Infinity;
    bootIn(AFTER_CONFIGURE_MS);
  }

  function release({ waitForBoot, systemd = true }: GuestSettings): void {
    holdCommands = waitForBoot;
    phase = systemd && SYSTEMD_PATHS.some((path) => existsSync(path)) ? "deferred" : "over";
    if (phase === "over") return;
    // An agent that was restarted finds systemd already there.
    const running = isSystemdRunning();
    if (!running) attempt("standing in for systemd", defer);
    if (running || waitForBoot) void boot();
    else bootIn(AFTER_CONFIGURE_MS);
  }

  const cancelled = Promise.withResolvers<void>();
  function cancel(): void {
    isCancelled = true;
    phase = "over";
    configured.resolve();
    cancelled.resolve();
  }

  return {
    configure(settings) {
      applyIdentity(settings, whileUnclaimed);
      whileUnclaimed = settings.unclaimed ? settings : undefined;
      if (whileUnclaimed) return;
      if (phase === "unconfigured") release(settings);
      configured.resolve();
    },
    async admit({ argv, shell }) {
      if (whileUnclaimed) return;
      await configured.promise;
      if (phase === "over") return;
      if (holdCommands || NEEDS_SYSTEMD.test(shell ?? argv?.join(" ") ?? ""))
        await Promise.race([boot(), cancelled.promise]);
    },
    commandEnded: bootAfterRush,
    cancel,
    powerOff() {
      cancel();
      // Repeated, since the kernel drops a signal to PID 1 until systemd has set up its handlers.
      setTimeout(() => libc.kill(1, POWER_OFF_SIGNAL), 0);
      setInterval(() => libc.kill(1, POWER_OFF_SIGNAL), 250);
    },
  };
}
