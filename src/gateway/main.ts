// The gateway: all that a machine sees of the network. It starts as root only to load its code and bind two sockets.
import { once } from "node:events";
import { createServer } from "node:net";
import { serveControl } from "./control.ts";
import { reportFault } from "./faults.ts";
import { openHandover } from "./handover.ts";
import { openStandIns } from "./stand-ins.ts";

/** The server opens the table for the gateway, which cannot enter the home. */
const STAND_INS_FD = 3;

const [controlPath, handoverPath, idText] = process.argv.slice(2);
const id = Number(idText);
if (!controlPath || !handoverPath || !(id > 0)) throw new Error("the gateway is started by berth serve");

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
