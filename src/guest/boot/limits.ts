// gVisor has no out-of-memory killer: at the host's limit, the whole machine dies. So the agent plays that part, below it.
import { readdirSync, writeFileSync } from "node:fs";
import type { GuestSettings } from "../../contract/guest/calls.ts";
import { KiB, MiB } from "../../contract/units.ts";
import { attempt } from "../failures.ts";
import { libc, SIGNAL } from "../linux/libc.ts";
import { readSmallFile } from "../linux/small-files.ts";

/** Faster than a program can fill memory there. The nearer the limit, the sooner the next look. */
const FILL_BYTES_PER_MS = 2 * MiB;
const LOOK_MS = { soonest: 25, latest: 1000 };

/** Of the programs, which are known by the score that they are started with. */
function largestProcess(): number | undefined {
  const field = (pid: number, file: string, index: number) =>
    Number(readSmallFile(`/proc/${pid}/${file}`)?.split(" ")[index]);
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 1 && field(pid, "oom_score_adj", 0) > 0)
    .map((pid) => ({ pid, pages: field(pid, "statm", 1) }))
    .filter(({ pages }) => pages > 0)
    .sort((a, b) => b.pages - a.pages)[0]?.pid;
}

export function createLimits(): { apply(limits: GuestSettings["limits"]): void; kills(): number } {
  let memory = 0;
  let kills = 0;
  let victim: number | undefined;
  let timer: Timer | undefined;

  function look(): void {
    const used = Number(/^AnonPages:\s*(\d+)/m.exec(readSmallFile("/proc/meminfo") ?? "")?.[1] ?? 0) * KiB;
    const waitMs = Math.max(LOOK_MS.soonest, Math.min((memory - used) / FILL_BYTES_PER_MS, LOOK_MS.latest));
    timer = setTimeout(look, waitMs);
    if (used <= memory) return;
    // The last one's memory is on its way back.
    if (victim && /^State:\s*[^Z\s]/m.test(readSmallFile(`/proc/${victim}/status`) ?? "")) return;
    victim = largestProcess();
    if (victim && libc.kill(victim, SIGNAL.SIGKILL) === 0) kills++;
  }

  return {
    apply(limits) {
      if (!limits) return;
      attempt("limiting processes", () => writeFileSync("/sys/fs/cgroup/pids/pids.max", String(limits.pids)));
      memory = limits.memory;
      clearTimeout(timer);
      look();
    },
    kills: () => kills,
  };
}
