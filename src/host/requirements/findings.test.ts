import { expect, test } from "vitest";
import { GiB } from "../../contract/units.ts";
import { describeCgroups, type HostFacts } from "./facts.ts";
import { judgeHost, runcEscapes } from "./findings.ts";

const FIT: HostFacts = {
  architecture: "x64",
  kernel: "6.12.38+deb13-amd64",
  fileSystems: ["btrfs", "overlay"],
  loopDevices: true,
  cgroups: { layout: "v2", controllers: ["cpuset", "cpu", "memory", "pids"] },
  maxUserNamespaces: 60_000,
  apparmorRestrictsUserNamespaces: false,
  missingPackages: [],
  runcVersion: "1.3.3",
  keyring: "current",
  disk: { path: "/var/lib/berth", freeBytes: 100 * GiB },
};

const faults = (changes: Partial<HostFacts>, poolInFile = true) =>
  judgeHost({ ...FIT, ...changes }, { poolInFile }).filter((finding) => finding.status !== "ok");

test.for<[Partial<HostFacts>, string[]]>([
  [{}, []],
  [{ kernel: "5.15.0-141-generic" }, ["fail kernel", "warn quotas"]],
  [{ kernel: "5.19.0" }, ["warn quotas"]],
  [{ kernel: "6.1.0-37-amd64" }, ["warn quotas"]],
  [{ kernel: "6.7.0" }, []],
  [{ kernel: "7.0" }, []],
  [{ architecture: "riscv64" }, ["fail kernel"]],
  [{ fileSystems: ["overlay"] }, ["fail file systems"]],
  [{ loopDevices: false }, ["fail file systems"]],
  [{ cgroups: { layout: "v1", controllers: ["cpu", "memory", "pids"] } }, ["fail cgroups"]],
  [{ cgroups: { layout: "v2", controllers: ["cpu", "pids"] } }, ["fail cgroups"]],
  [{ maxUserNamespaces: 0 }, ["fail user namespaces"]],
  [{ apparmorRestrictsUserNamespaces: true }, ["warn apparmor"]],
  [{ missingPackages: ["runc"], runcVersion: undefined }, ["fail packages"]],
  [{ runcVersion: undefined }, ["fail runc"]],
  [{ runcVersion: "1.0.0~rc93" }, ["fail runc"]],
  [{ runcVersion: "1.1.5+ds1" }, ["warn runc"]],
  [{ keyring: "old" }, []],
  [{ disk: { path: "/", freeBytes: 5 * GiB } }, ["warn free space"]],
  [{ disk: { path: "/", freeBytes: GiB / 2 } }, ["fail free space"]],
])("a host with %j has the findings %j", ([changes, expected]) => {
  expect(faults(changes).map(({ status, check }) => `${status} ${check}`)).toEqual(expected);
});

test("a pool in a directory needs no loop device", () => {
  expect(faults({ loopDevices: false }, false)).toEqual([]);
});

test("each line of runc is judged by its own fixed release", () => {
  const counts = {
    "1.1.11": 4,
    "1.1.12-0ubuntu3": 3,
    "1.2.7": 3,
    "1.2.8": 0,
    "1.3.2": 3,
    "1.3.3": 0,
    "1.4.0-rc.2": 3,
    "1.4.0-rc.3": 0,
    "1.10.0": 0,
  };
  expect(Object.fromEntries(Object.keys(counts).map((version) => [version, runcEscapes(version).length]))).toEqual(
    counts,
  );
});

test("the cgroup layout is read from the mounts", () => {
  const legacy = "cgroup /sys/fs/cgroup/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0\n";
  expect(describeCgroups("cgroup2 /sys/fs/cgroup cgroup2 rw 0 0\n", "cpu pids\n")).toEqual({
    layout: "v2",
    controllers: ["cpu", "pids"],
  });
  expect(describeCgroups(`${legacy}cgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0\n`, "")).toEqual({
    layout: "hybrid",
    controllers: expect.arrayContaining(["cpu"]),
  });
  expect(describeCgroups(legacy, "").layout).toBe("v1");
  expect(describeCgroups("proc /proc proc rw 0 0\n", "").layout).toBe("none");
});
