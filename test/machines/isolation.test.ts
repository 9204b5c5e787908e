import { expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { PATIENCE, sh, test } from "../harness/index.ts";

test("root inside is an unprivileged id outside, in a range that no other machine has", async ({ berth, machine }) => {
  const maps = await Promise.all(
    [machine, await berth.machines.create()].map((one) => sh(one, "cat /proc/self/uid_map /proc/self/gid_map")),
  );
  const ranges = maps.map((map) => map.split("\n").map((line) => line.trim().split(/\s+/).map(Number)));
  for (const range of ranges) {
    expect(range).toEqual([
      [0, range[0]![1], 2 ** 20],
      [0, range[0]![1], 2 ** 20],
    ]);
    expect(range[0]![1]).toBeGreaterThan(65_535);
  }
  expect(Math.abs(ranges[0]![0]![1]! - ranges[1]![0]![1]!)).toBeGreaterThanOrEqual(2 ** 20);
  expect(await sh(machine, "touch a; chown 100000:200000 a; stat -c '%u %g' a /usr/bin/env")).toBe(
    "100000 200000\n0 0",
  );
});

test("seccomp keeps a guest from subvolumes, keyrings and vsock, and lets it clone files", async ({ machine }) => {
  const script = `
import ctypes, errno, fcntl, os, socket
def outcome(call):
    try: call(); return "allowed"
    except OSError as error: return errno.errorcode[error.errno]
docker = os.open("/var/lib/docker", os.O_RDONLY)
print(outcome(lambda: fcntl.ioctl(docker, 0x5000940E, bytearray(8) + b"nested".ljust(4088, b"\\0"))))
print(outcome(lambda: socket.socket(socket.AF_VSOCK)))
print(outcome(lambda: socket.socket(socket.AF_INET)))
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall({"x86_64": 250, "aarch64": 219}[os.uname().machine], 0, -3, 0)
print(errno.errorcode[ctypes.get_errno()])`;
  expect((await machine.exec(["python3", "-c", script])).stdout).toBe("ENOSYS\nENOSYS\nallowed\nENOSYS\n");
  await sh(machine, "cd /var/lib/docker; head -c 1M /dev/urandom > a; cp --reflink=always a b; cmp a b");
});

test("a guest cannot change the agent, or see its own limits' files", async ({ machine }) => {
  expect((await machine.exec("mount -o remount,rw /.berth; touch /.berth/x")).exitCode).not.toBe(0);
  expect((await machine.exec("echo 1 > /sys/fs/cgroup/cgroup.max.depth")).exitCode).not.toBe(0);
});

test("nproc and free show the machine's size, and follow an update in place", async ({ berth }) => {
  const machine = await berth.machines.create({ cpus: 1, memory: "300M" });
  const size = "nproc; python3 -c 'import os; print(os.cpu_count())'; free -m | awk '/Mem:/ {print $2}'";
  expect(await sh(machine, size)).toBe("1\n1\n300");
  const survivor = await machine.commands.start("sleep 600");

  await machine.update({ cpus: 2, memory: "1GiB" });
  expect(await sh(machine, size)).toBe("2\n2\n1024");
  await machine.update({ cpus: 0.5 });
  expect(await sh(machine, size)).toBe("1\n1\n1024");
  expect(await berth.commands.get(survivor.id)).toMatchObject({ state: "running" });
});

test("free follows what is in use, and memory cannot be taken from under it", async ({ machine }) => {
  await sh(machine, "head -c 200M /dev/zero > /dev/shm/ballast");
  const shared = () => sh(machine, "free -m | awk '/Mem:/ {print $5}'").then(Number);
  await expect.poll(shared, PATIENCE).toBeGreaterThanOrEqual(199);
  await expect(machine.update({ memory: "100M", labels: { a: "b" } })).rejects.toMatchObject({
    code: "conflict",
    field: "memory",
  });
  expect(await machine.refresh()).toMatchObject({ memory: 2048 * MiB, labels: {} });
});

test("a fraction of a CPU is enforced", async ({ berth }) => {
  const machine = await berth.machines.create({ cpus: 0.2 });
  const spin =
    "import time\nend = time.monotonic() + 2\nwhile time.monotonic() < end: pass\nprint(time.process_time())";
  // An upper bound on CPU time, which a busy host can only lower.
  expect(Number((await machine.exec(["python3", "-c", spin])).stdout)).toBeLessThan(0.8);
});

test("a machine at its limit on processes recovers when the command is killed", async ({ berth }) => {
  const machine = await berth.machines.create({ pids: 200 });
  await sh(machine, "systemctl is-system-running --wait");
  const script = `
import os, time
count = 0
try:
    while count < 1000:
        if os.fork() == 0: time.sleep(600)
        count += 1
except OSError: pass
print(count, flush=True)
time.sleep(600)`;
  const flood = await machine.commands.start(["python3", "-c", script]);
  for await (const chunk of flood.output()) {
    expect(Number(Buffer.from(chunk.data))).toBeLessThan(200);
    break;
  }
  await flood.kill();
  await expect.poll(async () => (await machine.stats()).pids, PATIENCE).toBeLessThan(100);
  expect(await sh(machine, "echo ok")).toBe("ok");
});

test("a machine that has filled its disk starts writable, and recovers by deleting files or by more disk", async ({
  berth,
}) => {
  const machine = await berth.machines.create({ name: "full", disk: "100M" });
  await sh(machine, "head -c 30M /dev/urandom > held");
  await machine.snapshot("holder");
  const fill = await machine.exec("rm held; cat /dev/zero > filler");
  expect(fill.stderr).toContain("Disk quota exceeded");
  expect(fill.reason).toMatch(/out of disk.*100 MiB.*--disk.*full@holder \(3\d/);
  await expect(machine.files.write("more", Buffer.alloc(20 * MiB))).rejects.toMatchObject({
    code: "disk_full",
    hint: expect.stringContaining("full@holder"),
  });

  await machine.archive();
  await machine.resume();
  expect(await sh(machine, "findmnt -no OPTIONS /")).toMatch(/^rw,/);
  await sh(machine, "rm filler; sync; head -c 40M /dev/zero > after");
  expect((await machine.exec("head -c 45M /dev/zero > again")).exitCode).toBe(1);

  await berth.snapshots.delete("full@holder");
  await berth.storage.prune();
  await sh(machine, "head -c 45M /dev/zero > again");
  await machine.update({ disk: "300M" });
  await sh(machine, "head -c 150M /dev/zero > large");
});

test("Docker's data counts against the disk, and so does a disk that was rolled back", async ({ berth }) => {
  const machine = await berth.machines.create({ disk: "64M" });
  await machine.snapshot("empty");
  await machine.rollback("empty");
  expect((await machine.exec("head -c 80M /dev/zero > /var/lib/docker/big")).stderr).toContain("Disk quota exceeded");
});
