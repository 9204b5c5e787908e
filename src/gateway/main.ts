// The gateway: all that a machine sees of the network. It starts as root only to load its code and bind two sockets.
import { once } from "node:events";
import { closeSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { serveControl } from "./control.ts";
import { reportFault } from "./faults.ts";
import { openHandover } from "./handover.ts";
import { openStandIns } from "./stand-ins.ts";

/** The server opens the table for the gateway, which cannot enter the home. */
const STAND_INS_FD = 3;
const O_CLOEXEC = 0o2000000;

const [controlPath, handoverPath, idText] = process.argv.slice(2);
const id = Number(idText);
if (!controlPath || !handoverPath || !(id > 0)) throw new Error("the gateway is started by berth serve");

// Whatever started the server may have left it descriptors, such as a lock or a pipe that somebody waits on. Node
// opens all of its own close-on-exec.
for (const fd of readdirSync("/proc/self/fd").map(Number)) {
  const info = `/proc/self/fdinfo/${fd}`;
  if (fd <= STAND_INS_FD || !existsSync(info)) continue;
  const flags = /^flags:\s+(\d+)/m.exec(readFileSync(info, "utf8"))?.[1];
  if (flags && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0) closeSync(fd);
}

const takeSockets = openHandover(handoverPath);
const listener = createServer().listen(controlPath);
await once(listener, "listening");

process.setgroups?.([]);
process.setgid?.(id);
process.setuid?.(id);
if (process.getuid?.() !== id) throw new Error("the gateway could not give up root");

serveControl({ listener, takeSockets, standIns: openStandIns(STAND_INS_FD) });

// A fault that one machine's bytes provoke must not end every other machine's connections.
process.on("uncaughtException", reportFault);
process.stdout.write("ready\n");
