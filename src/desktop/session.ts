// The X server, and what stands on it besides the browser.
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chown, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { DesktopMode } from "../contract/api/desktop.ts";
import { DESKTOP_DIRECTORY, type Screen, socketPath, X_SERVER } from "../contract/guest/desktop.ts";
import { eventually } from "../lib/waiting.ts";
import { DISPLAY, runTool, SCRATCH, startAsUser, USER, XAUTHORITY } from "./programs.ts";
import { BACKGROUND, settingsFiles, TERMINAL } from "./settings.ts";

/** One entry for any host and display. Without it, every account in the machine could type into a terminal that has sudo. */
function authority(): Buffer {
  const field = (value: Buffer) => Buffer.concat([Buffer.of(0, value.length), value]);
  const fields = [Buffer.alloc(0), Buffer.alloc(0), Buffer.from("MIT-MAGIC-COOKIE-1"), randomBytes(16)];
  return Buffer.concat([Buffer.of(0xff, 0xff), ...fields.map(field)]);
}

async function layOut(mode: DesktopMode): Promise<void> {
  await rm(DESKTOP_DIRECTORY, { recursive: true, force: true });
  await mkdir(DESKTOP_DIRECTORY, { mode: 0o755 });
  await mkdir(dirname(socketPath("vnc")), { mode: 0o700 });
  await mkdir(SCRATCH, { mode: 0o700 });
  await writeFile(XAUTHORITY, authority(), { mode: 0o600 });
  for (const path of [SCRATCH, XAUTHORITY]) await chown(path, USER.id, USER.id);
  for (const [name, text] of Object.entries(settingsFiles(mode))) await writeFile(`${DESKTOP_DIRECTORY}/${name}`, text);
}

/** Its end is the desktop's, which is then started afresh. */
function essential(name: string, child: ChildProcess): ChildProcess {
  return child.once("exit", (code, signal) => {
    console.error(`${name} ended (${signal ?? code})`);
    process.exit(1);
  });
}

export async function startSession({ mode, width, height }: Screen): Promise<void> {
  await layOut(mode);
  const flags = [
    // With -displayfd it says when it is ready, and keeps no lock file that a fork would find stale.
    [DISPLAY, "-displayfd", "1", "-geometry", `${width}x${height}`, "-depth", "24", "-auth", XAUTHORITY],
    ["-nolisten", "tcp", "-rfbport", "-1", "-rfbunixpath", socketPath("vnc"), "-SecurityTypes", "None"],
    // Every watcher would be sent what the driver copies.
    ["-SendCutText=0", "-SendPrimary=0", "-SetPrimary=0", "-AlwaysShared", "-FrameRate=30"],
    ["-desktop", "Berth", "-Log", "*:stderr:0", "-extension", "GLX"],
  ].flat();
  const server = essential("the X server", spawn(X_SERVER, flags, { stdio: ["ignore", "pipe", "inherit"] }));
  if (server.stdout) await once(server.stdout, "data");

  const manager = ["openbox", "--sm-disable", "--config-file", `${DESKTOP_DIRECTORY}/openbox.xml`];
  essential("the window manager", startAsUser(manager));
  const managed = () =>
    runTool(["xdotool", "get_num_desktops"]).then(
      () => true,
      () => false,
    );
  await eventually(managed, 60_000);
  if (mode === "browser") return;
  startAsUser(["hsetroot", "-solid", BACKGROUND]);
  startAsUser(["tint2", "-c", `${DESKTOP_DIRECTORY}/tint2rc`], "ignore");
  startAsUser(TERMINAL);
}
