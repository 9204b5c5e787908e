#!/usr/bin/env node
// The command that npm installs. A client needs only Node, on any system. What runs a server needs more than the package
// holds, and so does an older Node: the launcher beside this directory brings that.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const FOR_A_SERVER = [
  "quickstart",
  "setup",
  "serve",
  "host",
  "doctor",
  "upgrade",
  "restore",
  "backup",
  "down",
  "uninstall",
];
const args = process.argv.slice(2);
const isCurrent = Number.parseInt(process.versions.node, 10) >= 24;

function fail(message, hint) {
  console.error(`berth: ${message}\nhint: ${hint}`);
  process.exitCode = 1;
}

if (isCurrent && !FOR_A_SERVER.includes(args[0])) {
  await import("../dist/cli.js");
} else if (process.platform === "linux") {
  const launcher = fileURLToPath(new URL("../berth", import.meta.url));
  process.execve?.(launcher, [launcher, ...args], process.env);
  // This Node cannot replace itself. A terminal's signals reach the launcher too, which decides what they mean.
  for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
  const { status, signal, error } = spawnSync(launcher, args, { stdio: "inherit" });
  if (error) throw error;
  process.exitCode = status ?? 128 + (await import("node:os")).constants.signals[signal];
} else if (isCurrent) {
  fail(
    `\`berth ${args[0]}\` is for the server's host, which runs Linux`,
    "berth login ssh://USER@HOST connects to one",
  );
} else {
  fail(`Berth needs Node 24 or newer, and this is ${process.version}`, "install it, and run this again");
}
