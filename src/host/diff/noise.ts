// What a diff leaves out unless it is asked for: what every boot writes, whatever the machine is used for.

import { readFileSync } from "node:fs";
import { BROWSER_POLICY, BROWSER_PROFILE } from "../../contract/guest/desktop.ts";
import { NOTES_DIRECTORY } from "../../contract/guest/installer.ts";
import { CLIENT, TOOLS_DIRECTORY } from "../../contract/guest/layout.ts";
import { OFF_OVERLAY } from "../storage/disk-layout.ts";
import { AGENT_STATE } from "./agent-state.ts";
import type { Entry } from "./view.ts";
import { holdFile } from "./walker/files.ts";

/** Other file systems cover these, so the guest never sees what the disk has there. */
export const MOUNT_POINTS = new Set([TOOLS_DIRECTORY, "/dev", "/proc", "/run", "/sys"]);

/** Each stands for itself and all under it. A final `*` stands for the rest of a name. */
const BOOT_FILES = [
  [NOTES_DIRECTORY, CLIENT.onPath],
  ["/etc/hostname", "/etc/machine-id", "/etc/resolv.conf", "/etc/berth", "/etc/xdg/pip/pip.conf"],
  ["/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates/berth-*"],
  [
    "/etc/systemd/system.conf.d/berth-network.conf",
    "/etc/sudoers.d/berth-network",
    "/etc/apt/apt.conf.d/00berth-mirror",
  ],
  AGENT_STATE,
  [BROWSER_POLICY, BROWSER_PROFILE, "/tmp/.X11-unix/X0", "/home/user/.local/share/pki"],
  ["/home/user/.cache/openbox", "/home/user/.cache/fontconfig"],
  ["/var/log/berth"],
  ["/var/log/journal", "/var/log/wtmp", "/var/log/btmp", "/var/log/lastlog", "/var/lib/dbus/machine-id"],
  ["/var/lib/systemd/random-seed", "/var/lib/systemd/timers", "/tmp/systemd-private-*", "/var/tmp/systemd-private-*"],
].flat();

/** Made empty at boot. What is put in them is listed. */
const BOOT_DIRECTORIES = [
  ["/tmp/.ICE-unix", "/tmp/.X11-unix", "/tmp/.XIM-unix", "/tmp/.font-unix"],
  OFF_OVERLAY.map(({ guestPath }) => guestPath),
].flat();

/** Files that are the user's, but for these lines. */
const BERTHS_LINES = new Map([
  [
    "/etc/hosts",
    /^(127\.0\.1\.1\t[\w-]+ # this machine's name, kept by Berth|(127\.0\.0\.1|::1)\tlocalhost( ip6-\w+)*)\n/gm,
  ],
  ["/etc/gitconfig", /^\[include\]\n\tpath = \/etc\/berth\/gitconfig\n/gm],
]);
const MAX_SHARED_FILE = 1n << 20n;

export function isBootFile(path: string): boolean {
  return BOOT_FILES.some((file) => (file.endsWith("*") ? path.startsWith(file.slice(0, -1)) : path === file));
}

/** Whether a boot may have made this directory. */
export function isBootDirectory(path: string): boolean {
  return [...BOOT_FILES, ...BOOT_DIRECTORIES].some((file) => `${file}/`.startsWith(`${path}/`));
}

export function differsOnlyByBerth(path: string, a: Entry | undefined, b: Entry | undefined): boolean {
  const lines = BERTHS_LINES.get(path);
  if (!lines || [a, b].some((entry) => entry && (!entry.stats.isFile() || entry.stats.size > MAX_SHARED_FILE)))
    return false;
  const [before, after] = [a, b].map((entry) => {
    if (!entry) return "";
    using file = holdFile(entry.at);
    return readFileSync(file.fd, "latin1").replace(lines, "");
  });
  return before === after;
}
