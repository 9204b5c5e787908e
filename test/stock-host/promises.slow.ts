// One emulated host for the whole file, and each test starts from what the one before left: a boot costs minutes.
import type { Machine } from "@berth/sdk";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { DEFAULT_HOME, homeAt } from "../../src/lib/home.ts";
import { sh } from "../harness/index.ts";
import { Suite } from "./debian-root.ts";
import { bootStockHost, type StockHost } from "./emulator.ts";

const SUITE = Suite.parse(process.env.STOCK_SUITE);
const HOME = homeAt(DEFAULT_HOME);
const CGROUP = `/sys/fs/cgroup/berth-${HOME.tag}`;
const PATIENCE = { timeout: 300_000, interval: 2000 };
/** The agent holds a command back for only so long, and an emulated boot can take longer. */
const BOOTED =
  "for try in $(seq 20); do systemctl is-system-running --wait && exit; sleep 3; done; systemctl --failed; false";
/** No registry can be reached, so the container image is made from the busybox at hand. */
const IMPORT_BUSYBOX = `mkdir -p /tmp/box/bin && cp /usr/bin/busybox /tmp/box/bin && ln -s busybox /tmp/box/bin/sh
tar -C /tmp/box -c . | docker import - box >/dev/null`;
const SERVE = "box sh -c 'echo served > /index.html; exec busybox httpd -f' >/dev/null";
const FETCH = "curl -sS --retry 30 --retry-all-errors --retry-delay 2";

let host: StockHost;
let first: Machine;

beforeAll(async () => {
  host = await bootStockHost(SUITE);
  await host.sh("systemctl is-system-running --wait");
});
afterAll(() => host?.[Symbol.asyncDispose]());

const gatewayPid = () => host.sh(`cat ${CGROUP}-gateway/cgroup.procs`);
const serverPid = () => host.sh("systemctl show --value --property=MainPID berth");
const states = async () =>
  Object.fromEntries((await host.berth.machines.list().toArray()).map(({ name, state }) => [name, state]));

test("quickstart under sudo installs the units, and outlives the session that ran it", async () => {
  // The gateway's upstream will be a container on the host's own Docker bridge.
  await host.sh(`echo 'allowPrivate: [172.17.0.0/16]' > ${HOME.config}; echo 172.17.0.2 web.test >> /etc/hosts`);
  const said = await host.sh("sudo NO_PROXY='a.test,$b' /opt/berth/berth quickstart --ssh-listen 127.0.0.1:7022", {
    user: "admin",
  });
  expect(said).toContain("Hello from first");
  expect(said).toContain("berth login ssh://admin@stock");
  expect(await host.sh("berth ls", { user: "admin" })).toMatch(/first.*running/);
  expect(await host.sh("systemctl is-active berth berth-machines; systemctl is-enabled berth")).toBe(
    "active\nactive\nenabled",
  );
  const server = `/proc/${await serverPid()}`;
  expect(await host.sh(`tr '\\0' '\\n' < ${server}/environ; cat ${server}/limits`)).toMatch(
    /^NO_PROXY=a\.test,\$b$.*^Max open files +1048576/ms,
  );
  expect(await host.sh(`readlink ${server}/ns/mnt`)).toBe(await host.sh("readlink /proc/1/ns/mnt"));
  first = await host.berth.machines.get("first");
});

test("doctor passes, and knows the host's cgroups and quotas", async () => {
  const { findings } = JSON.parse(await host.sh("berth doctor --json"));
  const simple = SUITE === "trixie";
  expect(findings).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ check: "cgroups", status: "ok", message: expect.stringMatching(/^v2,/) }),
      expect.objectContaining({ check: "quotas", status: simple ? "ok" : "warn" }),
      expect.objectContaining({ check: "systemd", status: "ok" }),
    ]),
  );
  expect(await host.sh("ls /sys/fs/btrfs/*/qgroups; cat /sys/fs/btrfs/*/qgroups/mode || true")).toMatch(
    simple ? /squota$/ : /^0_5$(?![^]*squota)/m,
  );
});

test("Docker runs inside a machine, and beside it on the host", async () => {
  await host.sh(`${IMPORT_BUSYBOX}\ndocker run -d --init --restart=always -p 127.0.0.1:8081:80 ${SERVE}`);
  await sh(first, BOOTED);
  await sh(first, `${IMPORT_BUSYBOX}\ndocker run -d --rm --name web --memory 64m -p 8080:80 ${SERVE}`);
  expect(await sh(first, `${FETCH} localhost:8080`)).toBe("served");
  expect(await sh(first, "docker exec web busybox cat /sys/fs/cgroup/memory.max")).toBe(String(64 * MiB));
  expect(await host.sh(`${FETCH} localhost:8081`)).toBe("served");
  await sh(first, "docker kill web; docker image rm -f box");
});

test("the gateway is closed until a rule allows a host", async () => {
  expect(await sh(first, "curl -sS -o /dev/null -w '%{http_code}' web.test")).toBe("403");
  await first.network.allow("web.test");
  expect(await sh(first, `${FETCH} --fail web.test`)).toBe("served");
});

test("limits hold, also after systemd has reloaded and changed its controllers", async () => {
  const small = await host.berth.machines.create({ name: "small", cpus: 1, memory: "300M", pids: 128, disk: "100M" });
  await sh(small, BOOTED);
  await host.sh(`systemd-run --wait --quiet -p AllowedCPUs=0 -p CPUQuota=50% -p IOWeight=50 true
    systemctl daemon-reload; systemctl daemon-reexec`);
  const size = "nproc; free -m | awk '/Mem:/ {print $2}'; cat /sys/fs/cgroup/memory.max";
  expect(await sh(small, size)).toBe(`1\n300\n${300 * MiB}`);

  const hog = await small.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=400M", "count=1"]);
  expect(hog).toMatchObject({ exitCode: 137, reason: expect.stringContaining("memory") });

  const flood = "$| = 1; $n++ while $n < 500 && defined($p = fork) && ($p || sleep 600); print $n; sleep 600";
  const flooding = await small.commands.start(["perl", "-e", flood]);
  const { value } = await flooding.output().next();
  expect(Number(value && Buffer.from(value.data))).toSatisfy((count: number) => count > 50 && count < 128);
  await flooding.kill();

  await small.update({ cpus: 0.2 });
  const spin =
    "@before = times; $end = time + 10; 1 while time < $end; print((times)[0] + (times)[1] - $before[0] - $before[1])";
  expect(Number((await small.exec(["perl", "-e", spin])).stdout)).toSatisfy((used: number) => used > 0 && used < 3);
  await small.update({ cpus: 2, memory: "512M" });
  expect(await sh(small, size)).toBe(`2\n512\n${512 * MiB}`);
});

test("a full disk is reported, starts writable, and recovers; a rollback keeps the limit", async () => {
  const small = await host.berth.machines.get("small");
  await small.snapshot("empty");
  const fill = await small.exec("cat /dev/zero > filler");
  expect(fill).toMatchObject({
    stderr: expect.stringContaining("Disk quota exceeded"),
    reason: expect.stringContaining("out of disk"),
  });
  expect((await small.stats()).disk).toSatisfy((used: number) => used > 90 * MiB && used < 110 * MiB);
  await small.archive();
  expect(await sh(small, "findmnt -no OPTIONS /")).toMatch(/^rw,/);
  await sh(small, "rm filler; sync -f .; head -c 40M /dev/zero > after");
  await small.rollback("empty", { snapshotFirst: false });
  expect((await small.exec("head -c 120M /dev/zero > big")).stderr).toContain("Disk quota exceeded");
  await small.update({ disk: "300M" });
  await sh(small, "head -c 120M /dev/zero > big");
  await small.archive();
});

test("sleep keeps processes and uses no CPU", async () => {
  const ticker = await first.commands.start("while :; do sleep 0.1; done");
  expect(await first.sleep()).toMatchObject({ state: "asleep" });
  const before = (await first.stats()).cpuSeconds;
  await host.sh("systemctl daemon-reload; sleep 2");
  expect((await first.stats()).cpuSeconds).toBe(before);
  expect(await sh(first, "echo awake")).toBe("awake");
  expect(await ticker.refresh()).toMatchObject({ state: "running" });
  await ticker.kill();
});

test("a fork has its parent's files and limit, and then goes its own way", async () => {
  await first.update({ disk: "200M" });
  await sh(first, "echo before > note");
  const [fork] = await first.fork({ name: "fork" });
  if (!fork) throw new Error("there is no fork");
  await sh(first, "echo parent > note");
  expect(await sh(fork, "cat note; hostname")).toBe("before\nfork");
  expect((await fork.exec("head -c 220M /dev/zero > big")).stderr).toContain("Disk quota exceeded");
  await fork.delete();
  await host.berth.storage.prune();
  expect(await sh(first, "cat note")).toBe("parent");
});

test("a restart, a crash or an upgrade of the server disturbs no command, and not the gateway", async () => {
  const [gateway, server] = [await gatewayPid(), await serverPid()];
  const counter = await first.commands.start("n=0; until [ -e stop ]; do echo $((n += 1)); sleep 0.2; done");
  await host.sh("systemctl restart berth");
  await expect.poll(states, PATIENCE).toMatchObject({ first: "running" });
  const restarted = await serverPid();
  await host.sh(`kill -KILL ${restarted}`);
  await expect.poll(states, PATIENCE).toMatchObject({ first: "running" });
  const revived = await serverPid();
  expect(await host.sh("echo '// another build' >> /opt/berth/dist/server.js; berth upgrade 2>&1")).toContain(
    "Upgraded",
  );
  await sh(first, "touch stop");

  const { stdout, exitCode } = await counter.result();
  const lines = stdout.trimEnd().split("\n").map(Number);
  expect(exitCode).toBe(0);
  expect(lines.length).toBeGreaterThan(10);
  expect(lines).toEqual(lines.map((_, index) => index + 1));
  expect(new Set([server, restarted, revived, await serverPid()]).size).toBe(4);
  expect(await gatewayPid()).toBe(gateway);
  expect(await sh(first, `${FETCH} --fail web.test`)).toBe("served");
});

test("a reboot shuts machines down cleanly, and brings back what was running", async () => {
  await sh(
    first,
    `printf '[Service]\\nType=oneshot\\nRemainAfterExit=yes\\nExecStop=/bin/touch /root/stopped\\n' > /run/systemd/system/witness.service
    systemctl start witness; echo unsynced > note`,
  );
  const waiting = await first.commands.start("sleep 3600");
  await host.reboot();
  await expect.poll(states, PATIENCE).toEqual({ first: "running", small: "archived" });
  expect(await sh(first, "cat note; ls stopped")).toBe("unsynced\nstopped");
  expect(await waiting.wait()).toMatchObject({ state: "interrupted", reason: expect.stringContaining("shut down") });
  expect(await host.sh("journalctl --boot=-1 --quiet --output=cat")).not.toMatch(
    /Failed unmounting.*berth|berth-machines.*Failed with/,
  );
  expect(await sh(first, `${FETCH} --fail web.test`)).toBe("served");
});

test("a power cut loses nothing that was acknowledged or synced, and states are true afterwards", async () => {
  await sh(first, "echo snapshotted > note");
  await first.snapshot("kept");
  await sh(first, "echo synced > note; sync note");
  const waiting = await first.commands.start("sleep 3600");
  const late = await host.berth.machines.create({ name: "late" });
  await host.cutPower();

  await expect.poll(states, PATIENCE).toEqual({ first: "running", small: "archived", late: "running" });
  expect(await waiting.wait()).toMatchObject({ state: "interrupted", exitCode: null });
  expect(await sh(late, "hostname")).toBe("late");
  await late.delete();
  expect(await sh(first, "cat note")).toBe("synced");
  await first.rollback("kept");
  expect(await sh(first, "cat note")).toBe("snapshotted");
});

test("down goes through the units, and uninstall leaves nothing but a working Docker", async () => {
  expect(await host.sh(`grep -E '"level":"(error|fatal)"' ${HOME.serverLog} || true`)).toBe("");
  const remains = "ls /sys/fs/cgroup | grep berth || true; findmnt -rno TARGET | grep -E '/(lib|run)/berth' || true";
  await host.sh("berth down");
  expect(await host.sh(`systemctl is-active berth berth-machines || true; ${remains}`)).toBe("inactive\ninactive");
  await host.sh("berth uninstall --yes");
  expect(await host.sh("find /etc/systemd /var/lib /usr/local/bin -maxdepth 3 -name 'berth*'; losetup")).toBe("");
  expect(await host.sh(`${FETCH} localhost:8081`)).toBe("served");
});
