// The agent inside a machine. docs/guest-agent.md says what it does, and src/host/guest/init.ts how it is started.
import { fstatSync, mkdirSync } from "node:fs";
import { access } from "node:fs/promises";
import { LISTENER_FD } from "../contract/guest/layout.ts";
import { createBoot } from "./boot/boot.ts";
import { createLimits } from "./boot/limits.ts";
import { createCommands } from "./commands/commands.ts";
import { attempt, ignoring, report } from "./failures.ts";
import { fileHandlers } from "./files/files.ts";
import { Descriptor } from "./linux/descriptor.ts";
import { connectionsTo } from "./linux/sockets.ts";
import { endTree, treeNames } from "./process-trees.ts";
import { serveSerialLine } from "./serial-line.ts";
import { type Handlers, serve } from "./serve.ts";
import { createServices } from "./services/services.ts";
import { socketHandlers } from "./sockets/sockets.ts";
import { STATE_DIRECTORY } from "./state.ts";
import { applyKernelSettings, vitals } from "./vm/kernel.ts";

const SHUTDOWN_GRACE_MS = 1500;
/** For a process that SIGKILL does not end, such as one stuck on a dead mount. */
const SHUTDOWN_DEADLINE_MS = 2500;

// Dying would interrupt every command, which is worse than whatever went wrong in one call.
process.on("unhandledRejection", (error) => report("unexpected", error));
// Signal handlers alone do not keep the event loop running.
setInterval(() => undefined, 2 ** 31 - 1);

// File work runs on threads that Bun starts on demand, which it cannot do at the machine's limit on processes.
void access("/");

attempt("making the state directory", () => mkdirSync(STATE_DIRECTORY, { recursive: true }));
const boot = createBoot();
const limits = createLimits();
const commands = createCommands(boot);
const services = createServices(boot);

async function shutdown(reason: string): Promise<void> {
  const stopping = new Map([
    ...commands.interruptAll(reason, SHUTDOWN_GRACE_MS),
    ...services.stopAll(SHUTDOWN_GRACE_MS),
  ]);
  boot.cancel();
  // What forgotten commands left running in the background.
  for (const tree of treeNames()) if (!stopping.has(tree)) stopping.set(tree, endTree(tree, SHUTDOWN_GRACE_MS));
  await Promise.race([Promise.allSettled(stopping.values()), Bun.sleep(SHUTDOWN_DEADLINE_MS)]);
  // So that the commands' ends go out before this call's answer does.
  await new Promise((resolve) => setImmediate(resolve));
}

const handlers: Handlers = {
  async configure(settings) {
    commands.rename(settings.commandIds ?? {});
    limits.apply(settings.limits);
    const applied = settings.kernel && applyKernelSettings(settings.kernel);
    boot.configure(settings);
    await applied;
  },
  memoryKills: () => limits.kills(),
  vitals,
  shutdown: ({ reason }) => shutdown(reason),
  powerOff: () => boot.powerOff(),
  ...commands.handlers,
  ...fileHandlers,
  ...socketHandlers,
  ...services.handlers,
};

if (!fstatSync(LISTENER_FD).isSocket()) await serveSerialLine(handlers);

for await (const { socket } of connectionsTo(new Descriptor(LISTENER_FD))) {
  serve(socket, handlers)
    .catch(ignoring(["ECONNRESET", "EBADF"]))
    .catch((error: unknown) => report("the connection to the host", error));
}
