// An outside server that each host reaches by a way of its own, and so also while it is cut off from the fleet.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Server } from "node:net";
import { onTestFinished } from "vitest";
import type { TrialHost } from "../../deploy/trial/cluster.ts";
import { run } from "../../src/lib/programs.ts";

export const UPSTREAM = { host: "10.213.1.1", port: 9000 };
export const UPSTREAM_RULE = `${UPSTREAM.host}/32:${UPSTREAM.port}`;

const HAND_OVER = `const server = require("node:net").createServer();
server.listen(${JSON.stringify(UPSTREAM)}, () => process.send("listening", server, () => process.exit()));`;

/** For a machine's bash. It sends ten times a second, on a connection that it keeps and on new ones. */
export const SENDER = `
to=/dev/tcp/${UPSTREAM.host}/${UPSTREAM.port}
while sleep 0.1; do (while echo kept; do sleep 0.1; done) >$to; done &
while sleep 0.1; do (echo new) >$to; done
`;

/** Returns what arrives, in order, as "HOST kept" or "HOST new". */
export async function listenBeside(hosts: TrialHost[]): Promise<string[]> {
  const heard: string[] = [];
  for (const { name, enter } of hosts) {
    const [program = "", ...args] = enter;
    await run(program, [...args, "ip", "address", "replace", `${UPSTREAM.host}/32`, "dev", "lo"]);
    const child = spawn(program, [...args, process.execPath, "-e", HAND_OVER], {
      stdio: ["ignore", "inherit", "inherit", "ipc"],
    });
    const server: Server = (await once(child, "message"))[1];
    onTestFinished(() => void server.close());
    server.on("connection", (socket) => {
      socket.on("error", () => socket.destroy());
      socket.on("data", (data) => heard.push(`${name} ${String(data).split("\n")[0]}`));
    });
  }
  return heard;
}
