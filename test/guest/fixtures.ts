// What the tests of the agent share.
import { randomBytes } from "node:crypto";
import { test as base, expect } from "vitest";
import type { GuestConnection } from "../../src/host/guest/connection.ts";
import type { GuestSettings, ProcessEnd, ProcessEvent, ProcessSpec } from "../../src/host/interface/guest.ts";
import { prepare, type Sandbox, startSandbox, type Workshop } from "./sandbox.ts";

export { startSandbox };

export const PATIENCE = { timeout: 30_000, interval: 25 };
export const SETTINGS: GuestSettings = { hostname: "dev", machineId: "ab".repeat(16), files: [], waitForBoot: false };

/** `guest` is a connection to one machine that a whole file shares. */
export const test = base.extend<{ workshop: Workshop; sandbox: Sandbox; guest: GuestConnection }>({
  workshop: [
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      await using workshop = await prepare();
      await use(workshop);
    },
    { scope: "file" },
  ],
  sandbox: [
    async ({ workshop }, use) => {
      await using sandbox = await startSandbox(workshop);
      await use(sandbox);
    },
    { scope: "file" },
  ],
  async guest({ sandbox }, use) {
    const guest = sandbox.connect();
    await guest.configure(SETTINGS);
    await use(guest);
    guest.close();
  },
});

export function spec(command: string | string[], more: Partial<ProcessSpec> = {}): ProcessSpec {
  const invocation = typeof command === "string" ? { shell: command } : { argv: command };
  return { id: `c-${randomBytes(8).toString("hex")}`, env: {}, user: "root", openStdin: false, ...invocation, ...more };
}

export async function collect(events: AsyncIterable<ProcessEvent>) {
  const output = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
  let end: ProcessEnd | undefined;
  for await (const event of events) {
    if (event.type === "output") output[event.stream].push(event.data);
    else if (event.type !== "started") end = event;
  }
  const bytes = Buffer.concat(output.stdout);
  return { end, bytes, stdout: bytes.toString(), stderr: Buffer.concat(output.stderr).toString() };
}

export const exited = (code: number): ProcessEnd => ({
  type: "exit",
  code,
  signal: null,
  timedOut: false,
  at: expect.any(Number),
});

/** Runs a script that must succeed, and returns what it printed. */
export async function sh(guest: GuestConnection, script: string, more: Partial<ProcessSpec> = {}): Promise<string> {
  const { end, stdout, stderr } = await collect(guest.run(spec(`set -e\n${script}`, more)));
  expect(end, `${script}\n${stdout}${stderr}`).toEqual(exited(0));
  return stdout.trimEnd();
}

/** How many processes have exactly this command line. */
export async function count(guest: GuestConnection, commandLine: string): Promise<number> {
  const all = await sh(guest, 'for p in /proc/[0-9]*; do tr "\\0" " " <$p/cmdline || true; echo; done 2>/dev/null');
  return all.split("\n").filter((line) => line.trim() === commandLine).length;
}
