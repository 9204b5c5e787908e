// What only this tier promises. These run inside the conformance suite, on its machine, as each boot is costly.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { pino } from "pino";
import { expect } from "vitest";
import { createWalker } from "../../src/host/diff/walker/run.ts";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { acceleratorOf, readInstallation } from "../../src/host/runtimes/microvm/installation.ts";
import { qemuPid } from "../../src/host/runtimes/microvm/jail.ts";
import { createUnfolder } from "../../src/host/runtimes/microvm/unfold.ts";
import { snapshotSubvolume } from "../../src/host/storage/btrfs.ts";
import { VM_DISK } from "../../src/host/storage/disk-layout.ts";
import { openPool } from "../../src/host/storage/pool.ts";
import { run } from "../../src/lib/programs.ts";
import type { Tier } from "../conformance/fixtures.ts";
import { ROOT, sh, type TestServer } from "../harness/index.ts";

const pidOf = (server: TestServer, machine: Machine) => qemuPid(bootPaths(server.home, machine.id).directory);

/** While systemd and Docker are up. */
export function ownKernel({ test, host }: Tier): void {
  test("it has a kernel of its own, and says whether that is emulated", async ({ server, dev }) => {
    const installation = await readInstallation(server.home);
    expect(await sh(dev, "uname -r")).toBe(installation?.kernel);
    expect(dev.accelerator).toBe(installation && acceleratorOf(installation));
    const env = { ...process.env, BERTH_HOME: server.home.root };
    const doctor = await run("sh", ["-c", '"$@" || :', "sh", process.execPath, join(ROOT, "dist/cli.js"), "doctor"], {
      env,
    });
    expect(doctor).toMatch(dev.accelerator === "kvm" ? /^ok +microvm .* with KVM/m : /^warn +microvm .* by emulation/m);
    expect(await sh(dev, "modprobe dummy; truncate -s 1M img; losetup --find --show img; losetup -D; rm img")).toBe(
      "/dev/loop0",
    );
    if (dev.accelerator === "emulation") expect(await sh(dev, "cat /proc/cpuinfo")).not.toMatch(/\bcx16\b/);
  });

  test("QEMU has no rights, and sees none of the host's own files", async ({ server, dev }) => {
    const pid = await pidOf(server, dev);
    const status = await readFile(`/proc/${pid}/status`, "utf8");
    for (const line of [/^CapBnd:\s0+$/m, /^CapEff:\s0+$/m, /^NoNewPrivs:\s1$/m, /^Seccomp:\s2$/m])
      expect(status).toMatch(line);
    const seen = await readdir(`/proc/${pid}/root`);
    expect(seen.filter((name) => !name.startsWith("lib"))).toEqual(["dev", "out", "proc", "usr"]);
    expect(await run("nsenter", [`--net=/proc/${pid}/ns/net`, "ip", "route"])).toBe("");
  });

  test("a Docker container runs, and meets the gateway", async ({ dev }) => {
    await sh(dev, "tar -C /.berth -c busybox | docker import - small");
    const { stderr } = await dev.exec(`docker run --rm small /busybox wget -qO- http://${host("api")}/`);
    expect(stderr).toContain("403");
    // Or they would run on in every live fork.
    await sh(dev, "systemctl stop docker.socket docker containerd");
  });

  test("a guest that will not freeze its disk gets no snapshot, and carries on", async ({ dev }) => {
    const holder = await dev.commands.start(
      "fsfreeze --freeze /var/lib/containerd; echo frozen; read; fsfreeze --unfreeze /var/lib/containerd",
      { interactive: true },
    );
    await holder.output().next();
    const refusal = await dev.snapshot().catch(String);
    await holder.write("\n");
    expect((await holder.wait()).exitCode).toBe(0);
    expect(refusal).toMatch(/did not write out and freeze its disk/);
  });

  test("its disk grows and shrinks while it runs", async ({ dev, onTestFailed }) => {
    onTestFailed(async () => {
      await dev.update({ disk: "1G" });
    });
    const fits = async (size: string) =>
      (await dev.exec(`trap 'rm big' EXIT; fallocate -l ${size} big`)).exitCode === 0;
    expect(await fits("1500M")).toBe(false);
    // Past what one block of group descriptors covers.
    await dev.update({ disk: "9G" });
    expect(await fits("1500M")).toBe(true);
    await dev.update({ disk: "1G" });
    expect(await fits("1500M")).toBe(false);
  });
}

export function ownDisk({ test }: Tier): void {
  test("what was synced before a power cut is read from the journal", async ({ server, dev }) => {
    await sh(dev, "mkdir cut; cd cut; touch {1..300}; echo synced > last; sync last");
    // The disk as it is, with no freeze, is what a power cut would leave.
    const cut = join(server.home.pool, "scratch/cut");
    const [disk = ""] = await readdir(join(server.home.pool, "disks"));
    await snapshotSubvolume(join(server.home.pool, "disks", disk), cut);
    expect(await run("dumpe2fs", ["-h", join(cut, VM_DISK)])).toContain("needs_recovery");
    const pool = await openPool({ home: server.home, settings: { directory: server.home.pool, reserve: 0 } });
    const walker = createWalker(join(ROOT, "dist/walker.js"));
    await createUnfolder({ pool, walker, log: pino() }).inPlace(cut);
    expect(await readdir(join(cut, "upper/root/cut"))).toHaveLength(301);
    expect(await readFile(join(cut, "upper/root/cut/last"), "utf8")).toBe("synced\n");
  });

  test("a rebuild takes its files out of the disk and puts the kept ones back", async ({ dev }) => {
    await sh(dev, "echo left > /srv/behind");
    const { leftBehind } = await dev.rebuild();
    expect(leftBehind).toContainEqual(expect.objectContaining({ path: "/srv/behind" }));
    // A command that names Docker would wait for systemd to boot.
    expect(await sh(dev, "cat cut/last; ls /srv; ls /var/lib/docke[r]/image")).toBe("synced\noverlay2");
  });
}
