import { mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { GiB, MiB } from "../../src/contract/units.ts";
import { installGuestTools } from "../../src/host/guest/tools.ts";
import { collect, count, exited, PATIENCE, SETTINGS, sh, spec, startSandbox, test } from "./fixtures.ts";

test("the tools are made once, and an image that lacks one is named", async ({ workshop }) => {
  expect(await installGuestTools(workshop.inputs)).toBe(workshop.tools);
  expect(await readdir(workshop.inputs.directory)).toHaveLength(1);
  const baseRoot = join(workshop.directory, "empty");
  await mkdir(baseRoot);
  await expect(installGuestTools({ ...workshop.inputs, baseRoot })).rejects.toThrow(/the base image lacks/);
});

test("commands wait for the machine's identity", async ({ workshop }) => {
  await using sandbox = await startSandbox(workshop);
  const guest = sandbox.connect();
  const early = sh(guest, "uname -n; cat /etc/hostname /etc/machine-id");
  await guest.list();
  await guest.configure(SETTINGS);
  expect(await early).toBe(`dev\ndev\n${SETTINGS.machineId}`);
});

test("configuring again keeps the user's hosts, replaces links, and leaves equal files alone", async ({ guest }) => {
  await sh(guest, "echo '10.1.1.1 db' >>/etc/hosts; ln -sf /nowhere /etc/resolv.conf");
  const settings = { ...SETTINGS, hostname: "fork", files: [{ path: "/etc/resolv.conf", content: "# new\n" }] };
  await guest.configure(settings);
  expect(await sh(guest, "cat /etc/resolv.conf; grep -cw -e dev -e fork /etc/hosts; grep db /etc/hosts")).toBe(
    "# new\n1\n10.1.1.1 db",
  );
  const stamps = "stat -c '%i %z' /etc/hosts /etc/resolv.conf /etc/hostname /etc/machine-id";
  const before = await sh(guest, stamps);
  await guest.configure(settings);
  expect(await sh(guest, stamps)).toBe(before);
});

test("a killed agent comes back, ends what it lost, and runs its services again", async ({ sandbox, guest }) => {
  await guest.setServices([{ name: "idle", argv: ["sleep", "604"], env: {}, user: "root" }]);
  await expect.poll(() => count(guest, "sleep 604"), PATIENCE).toBe(1);
  const lost = spec("echo x >>/tmp/lost; setsid sleep 605 & kill -9 $PPID; wait");
  await expect(collect(guest.run(lost))).rejects.toMatchObject({ code: "unavailable" });
  await expect(guest.list()).rejects.toMatchObject({ code: "unavailable" });

  const again = sandbox.connect();
  await again.configure(SETTINGS);
  expect((await collect(again.run(lost))).end).toMatchObject({ type: "interrupted" });
  expect([await count(again, "sleep 605"), await sh(again, "cat /tmp/lost")]).toEqual([0, "x"]);
  await expect.poll(() => again.services(), PATIENCE).toMatchObject([{ name: "idle", state: "ready" }]);
  expect(await count(again, "sleep 604")).toBe(1);
});

test("at the limits on processes and memory, a command fails and the agent carries on", async ({ workshop }) => {
  await using sandbox = await startSandbox(workshop);
  const guest = sandbox.connect();
  await guest.configure(SETTINGS);
  const limits = { cpus: 2, cores: await sandbox.cgroup.cores(), memory: GiB, pids: 1 };
  const flood = spec("read; printf %50000000s x", { openStdin: true });
  const flooded = collect(guest.run(flood));
  await guest.input(flood.id, { data: Buffer.of(), close: false });
  await sandbox.cgroup.limit(limits);
  expect(await collect(guest.run(spec(["true"])))).toMatchObject({
    end: exited(126),
    stderr: expect.stringContaining("limit on processes"),
  });
  await guest.input(flood.id, { data: Buffer.from("\n"), close: true });
  expect((await flooded).bytes.length).toBe(50_000_000);
  expect(await guest.files.stat({ path: "/etc", follow: false })).toMatchObject({ type: "directory" });

  await sandbox.cgroup.limit({ ...limits, pids: 1000, memory: 128 * MiB });
  expect((await collect(guest.run(spec(["tail", "/dev/zero"])))).end).toMatchObject({ signal: 9 });
  expect(await sh(guest, "echo alive")).toBe("alive");
});

test("a shutdown interrupts commands after their last output, and the machine then halts", async ({ workshop }) => {
  await using sandbox = await startSandbox(workshop);
  const guest = sandbox.connect();
  await guest.configure(SETTINGS);
  const polite = collect(guest.run(spec("trap 'echo bye; exit' TERM; sleep 606 & wait")));
  const stubborn = collect(guest.run(spec("trap '' TERM; sleep 606; true")));
  await expect.poll(() => count(guest, "sleep 606"), PATIENCE).toBe(2);
  await guest.shutdown("archived");
  const end = { type: "interrupted", reason: "archived" };
  expect([await polite, await stubborn]).toMatchObject([{ end, stdout: "bye\n" }, { end }]);
  expect((await collect(guest.run(spec(["true"])))).end).toEqual(end);
  await guest.powerOff();
  await expect.poll(() => sandbox.cgroup.populated(), PATIENCE).toBe(false);
});
