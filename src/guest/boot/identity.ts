// The machine's name, its id and the files that the host keeps current.
import { chmodSync, lstatSync, mkdirSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { GuestSettings } from "../../contract/guest/calls.ts";
import { BUSYBOX, CLIENT } from "../../contract/guest/layout.ts";
import { attempt, MISSING, unless } from "../failures.ts";
import { check, libc } from "../linux/libc.ts";
import { readSmallFile } from "../linux/small-files.ts";
import { withHostname } from "./hosts-file.ts";

function putFile(path: string, content: string, mode = 0o644): void {
  const stats = unless(MISSING, () => lstatSync(path));
  if (stats?.isFile() && (stats.mode & 0o7777) === mode && readSmallFile(path) === content) return;
  if (!stats) mkdirSync(dirname(path), { recursive: true });
  // Beside it and then renamed, so that a full disk leaves the old content.
  const draft = `${path}.berth-new`;
  try {
    rmSync(draft, { force: true });
    writeFileSync(draft, content, { mode, flag: "wx" });
    chmodSync(draft, mode);
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

function addToFile(path: string, content: string): void {
  // The file is the user's: a link at its path stays, and so does its mode.
  const target = unless(MISSING, () => realpathSync(path));
  if (target === undefined) return putFile(path, content);
  const present = readSmallFile(target);
  if (present === undefined || present.includes(content)) return;
  const separator = present === "" || present.endsWith("\n") ? "" : "\n";
  putFile(target, present + separator + content, lstatSync(target).mode & 0o7777);
}

function filesOf({ hostname, machineId, files }: GuestSettings): GuestSettings["files"] {
  return [
    { path: "/etc/hostname", content: `${hostname}\n` },
    { path: "/etc/machine-id", content: `${machineId}\n`, mode: 0o444 },
    { path: CLIENT.onPath, content: `#!${BUSYBOX} sh\n. ${CLIENT.script}\n`, mode: 0o755 },
    ...files,
  ];
}

/**
 * Whatever cannot be written is left as it is: a machine with a full disk must still start, to be cleaned up.
 * The files of `untouched` are taken to be there already.
 */
export function applyIdentity(settings: GuestSettings, untouched?: GuestSettings): void {
  const name = Buffer.from(settings.hostname);
  attempt("setting the hostname", () => check(libc.sethostname(name, name.length), "sethostname"));
  // As on any Debian: `ping` needs no privilege.
  attempt("allowing ping", () => writeFileSync("/proc/sys/net/ipv4/ping_group_range", "0 65535"));
  const hosts = withHostname(readSmallFile("/etc/hosts") ?? "", settings.hostname);
  attempt("writing /etc/hosts", () => putFile("/etc/hosts", hosts));
  const present = untouched ? filesOf(untouched) : [];
  for (const { path, content, mode, append } of filesOf(settings)) {
    if (present.some((file) => file.path === path && file.content === content)) continue;
    attempt(`writing ${path}`, () => (append ? addToFile(path, content) : putFile(path, content, mode)));
  }
}
