import { formatSize, GiB } from "../../contract/units.ts";
import type { HostFacts } from "./facts.ts";

/** `fail`: Berth cannot work until it is mended. `warn`: it works, less well or less safely. */
export type Finding =
  | { check: string; status: "ok"; message: string }
  | { check: string; status: "warn" | "fail"; message: string; fix: string };

export const ok = (check: string, message: string): Finding => ({ check, status: "ok", message });
export const warn = (check: string, message: string, fix: string): Finding => ({ check, status: "warn", message, fix });
export const fail = (check: string, message: string, fix: string): Finding => ({ check, status: "fail", message, fix });

export const RUN_SETUP = "sudo berth setup";
const NEWER_KERNEL =
  "Debian 13, Debian 12's backports, Ubuntu 24.04 and Ubuntu 22.04's linux-generic-hwe-22.04 have one";

/** Compares the leading numbers of a version such as `6.1.0-18-amd64` or `1.1.5+ds1`. */
function atLeast(version: string, ...wanted: number[]): boolean {
  const found = (/^\d+(\.\d+)*/.exec(version)?.[0] ?? "0").split(".").map(Number);
  const differs = wanted.findIndex((number, index) => (found[index] ?? 0) !== number);
  return differs === -1 || (found[differs] ?? 0) > (wanted[differs] ?? 0);
}

function kernel({ kernel, architecture }: HostFacts): Finding {
  if (!["x64", "arm64"].includes(architecture)) {
    return fail("kernel", `Berth does not run on ${architecture}`, "use an x86-64 or arm64 host");
  }
  if (atLeast(kernel, 5, 19)) return ok("kernel", `Linux ${kernel} on ${architecture}`);
  return fail("kernel", `Linux ${kernel} lacks id-mapped overlays`, `boot Linux 5.19 or newer; ${NEWER_KERNEL}`);
}

function quotas({ kernel }: HostFacts): Finding {
  if (atLeast(kernel, 6, 7)) return ok("quotas", "the kernel has btrfs simple quotas");
  const message = "the kernel lacks btrfs simple quotas, so disk limits use full quota groups, which slow snapshots";
  return warn("quotas", message, `boot Linux 6.7 or newer before making the pool; ${NEWER_KERNEL}`);
}

function storage(facts: HostFacts, needsLoop: boolean): Finding {
  const lacking = ["btrfs", "overlay"].filter((name) => !facts.fileSystems.includes(name));
  if (lacking.length > 0) {
    const fix =
      "install the running kernel's modules (after a kernel upgrade, reboot), or boot your distribution's kernel";
    return fail("file systems", `the kernel lacks ${lacking.join(" and ")}`, fix);
  }
  if (needsLoop && !facts.loopDevices) {
    const fix = "run `sudo modprobe loop`, or give a btrfs directory: sudo berth setup --pool-dir DIRECTORY";
    return fail("file systems", "there are no loop devices for the pool's file", fix);
  }
  return ok("file systems", "btrfs and overlay");
}

function cgroups({ cgroups: { layout, controllers } }: HostFacts): Finding {
  if (layout === "v1" || layout === "none") {
    const fix = "boot with systemd.unified_cgroup_hierarchy=1 on the kernel's command line";
    return fail("cgroups", "no cgroup v2 hierarchy is mounted", fix);
  }
  const lacking = ["cpu", "cpuset", "memory", "pids"].filter((name) => !controllers.includes(name));
  if (lacking.length === 0) return ok("cgroups", `${layout}, with the cpu, cpuset, memory and pids controllers`);
  const fix = "take cgroup_disable off the kernel's command line, or add cgroup_enable=memory, and reboot";
  return fail("cgroups", `these controllers are missing: ${lacking.join(", ")}`, fix);
}

function userNamespaces(facts: HostFacts): Finding {
  const check = "user namespaces";
  const fix = "run `sudo sysctl user.max_user_namespaces=65536`, and keep the setting in /etc/sysctl.d";
  if (facts.maxUserNamespaces === 0) return fail(check, "they are turned off, and each machine needs one", fix);
  if (facts.maxUserNamespaces < 1000) return warn(check, `only ${facts.maxUserNamespaces} are allowed`, fix);
  return ok(check, `up to ${facts.maxUserNamespaces}`);
}

function apparmor(facts: HostFacts): Finding {
  if (!facts.apparmorRestrictsUserNamespaces) return ok("apparmor", "no limit on user namespaces");
  return warn(
    "apparmor",
    "AppArmor limits unprivileged user namespaces. Berth makes its own as root, but sandboxes that a machine's ordinary users start may fail",
    "if they do, and you accept it for the whole host: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
  );
}

function packages({ missingPackages }: HostFacts): Finding {
  if (missingPackages.length === 0) return ok("packages", "all are installed");
  return fail("packages", `missing: ${missingPackages.join(", ")}`, RUN_SETUP);
}

/** The published ways out of a container that this upstream version of runc has. */
export function runcEscapes(version: string): string[] {
  const earlyCandidate = /^1\.4\.0[-~]rc\.?[12]\b/.test(version);
  const mendedIn2025 = atLeast(version, 1, 3)
    ? atLeast(version, 1, 3, 3) && !earlyCandidate
    : atLeast(version, 1, 2, 8);
  return [
    ...(atLeast(version, 1, 1, 12) ? [] : ["CVE-2024-21626"]),
    ...(mendedIn2025 ? [] : ["CVE-2025-31133", "CVE-2025-52565", "CVE-2025-52881"]),
  ];
}

function runc({ runcVersion, missingPackages }: HostFacts): Finding[] {
  if (missingPackages.includes("runc")) return [];
  const fix = "upgrade the package that holds runc (runc, or Docker's containerd.io) to runc 1.2.8, 1.3.3 or newer";
  if (runcVersion === undefined) return [fail("runc", "`runc --version` fails", fix)];
  if (!atLeast(runcVersion, 1, 1)) return [fail("runc", `runc ${runcVersion} is too old`, fix)];
  const escapes = runcEscapes(runcVersion);
  if (escapes.length === 0) return [ok("runc", runcVersion)];
  const message = `runc ${runcVersion} has known escapes, unless your distribution patched them: ${escapes.join(", ")}`;
  return [warn("runc", message, fix)];
}

function keyring({ keyring }: HostFacts): Finding {
  if (keyring === "current") return ok("keyring", "the host's Debian keyring has Debian 13's keys");
  const lack = keyring === "old" ? "the host's Debian keyring predates Debian 13" : "the host has no Debian keyring";
  return ok("keyring", `${lack}, so the base image is verified with the keys that Berth carries`);
}

function space({ disk }: HostFacts): Finding {
  const message = `${formatSize(disk.freeBytes)} free for ${disk.path}`;
  const fix = "free some space there, or keep Berth on a larger disk (BERTH_HOME); 20 GiB is a good start";
  if (disk.freeBytes < GiB) return fail("free space", `only ${message}`, fix);
  return disk.freeBytes < 10 * GiB ? warn("free space", `only ${message}`, fix) : ok("free space", message);
}

export function judgeHost(facts: HostFacts, options: { poolInFile: boolean }): Finding[] {
  return [
    kernel(facts),
    quotas(facts),
    storage(facts, options.poolInFile),
    cgroups(facts),
    userNamespaces(facts),
    apparmor(facts),
    packages(facts),
    ...runc(facts),
    keyring(facts),
    space(facts),
  ];
}
