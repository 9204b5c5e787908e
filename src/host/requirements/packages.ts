import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { run } from "../../lib/programs.ts";
import { messageOf } from "../../lib/system-errors.ts";

/** Each Debian or Ubuntu package, with the programs and files that Berth needs of it. */
const NEEDS: Record<string, string[]> = {
  runc: ["runc"],
  "btrfs-progs": ["btrfs", "mkfs.btrfs"],
  nftables: ["nft"],
  iproute2: ["ip"],
  "util-linux": ["setpriv", "unshare", "nsenter", "flock", "fstrim"],
  mount: ["mount", "umount", "losetup"],
  mmdebstrap: ["mmdebstrap"],
  skopeo: ["skopeo"],
  umoci: ["umoci"],
  zstd: ["zstd"],
  tar: ["tar"],
  "ca-certificates": ["/etc/ssl/certs/ca-certificates.crt"],
};

/** A plain `su`, and Debian's users, lack these in PATH. */
export function withSystemPath(path = ""): string {
  const directories = [...path.split(":"), "/usr/local/sbin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
  return [...new Set(directories.filter(Boolean))].join(":");
}

/** Whether the host has this program, or this file if it is a path. */
export function isPresent(need: string): boolean {
  if (need.startsWith("/")) return existsSync(need);
  return withSystemPath(process.env.PATH)
    .split(":")
    .some((directory) => {
      try {
        accessSync(join(directory, need), constants.X_OK);
        return true;
      } catch {
        // Not in this directory, or not a program.
        return false;
      }
    });
}

/** Goes by programs, not by package names: Docker CE's runc is in containerd.io, which Debian's runc would remove. */
export function missingPackages(present: (need: string) => boolean = isPresent): string[] {
  return Object.keys(NEEDS).filter((name) => !NEEDS[name]?.every((need) => present(need)));
}

export interface Plan {
  install: string[];
  upgrade: string[];
  remove: string[];
}

/** What `apt-get --simulate` says that it would do. */
export function parsePlan(simulation: string): Plan {
  const named = (pattern: RegExp) => [...simulation.matchAll(pattern)].map((match) => match[1] ?? "");
  return {
    install: named(/^Inst (\S+) \(/gm),
    upgrade: named(/^Inst (\S+) \[/gm),
    remove: named(/^(?:Remv|Purg) (\S+)/gm),
  };
}

/** Berth only ever adds packages. Anything more is the operator's decision. */
export function requireHarmless(plan: Plan, packages: string[]): void {
  const changes = (["remove", "upgrade"] as const).filter((verb) => plan[verb].length > 0);
  if (changes.length === 0) return;
  const harm = changes.map((verb) => `${verb} ${plan[verb].join(", ")}`).join(" and ");
  throw new BerthError(
    "conflict",
    `installing ${packages.join(", ")} would ${harm}; Berth changes no installed package`,
    {
      hint: `if you accept that, run \`sudo apt-get install --no-install-recommends ${packages.join(" ")}\`, then this again`,
    },
  );
}

const INSTALL = ["install", "--no-install-recommends", "--no-upgrade"];

function apt(...args: string[]): Promise<string> {
  // Ubuntu's needrestart would otherwise restart the host's services.
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1", LC_ALL: "C" };
  return run("apt-get", ["--quiet", "--yes", "-o", "DPkg::Lock::Timeout=300", ...args], { env });
}

function aptFailure(packages: string[], cause: unknown): BerthError {
  return new BerthError("unavailable", `cannot install ${packages.join(", ")}: ${messageOf(cause)}`, {
    hint: 'mend what apt reports, or install them yourself, and run this again; Ubuntu has some in "universe"',
    cause,
  });
}

/** Refreshes apt's lists, and returns all that installing `packages` would add. */
export async function planPackages(packages: string[], warn: (message: string) => void): Promise<string[]> {
  if (!isPresent("apt-get")) {
    throw new BerthError("unsupported", `this host lacks ${packages.join(", ")}, and has no apt to install them with`, {
      hint: "Berth's set-up needs Debian or Ubuntu",
    });
  }
  // One broken source fails the update, and need not matter.
  await apt("update").catch((error: unknown) => warn(messageOf(error)));
  const simulation = await apt("--simulate", ...INSTALL, ...packages).catch((cause: unknown) => {
    throw aptFailure(packages, cause);
  });
  const plan = parsePlan(simulation);
  requireHarmless(plan, packages);
  return plan.install;
}

export async function installPackages(packages: string[]): Promise<void> {
  await apt(...INSTALL, "--no-remove", ...packages).catch((cause: unknown) => {
    throw aptFailure(packages, cause);
  });
  const still = missingPackages().filter((name) => packages.includes(name));
  if (still.length === 0) return;
  throw new BerthError(
    "unavailable",
    `some files of ${still.join(", ")} are missing, though apt lists it as installed`,
    {
      hint: `sudo apt-get install --reinstall ${still.join(" ")}`,
    },
  );
}
