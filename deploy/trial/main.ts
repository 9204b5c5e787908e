// scripts/trial-fleet. This process stays in the host's network namespace, where it only binds two loopback ports.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { join } from "node:path";
import { Argument, InvalidArgumentError, program } from "commander";
import { step } from "../../src/cli/text/steps.ts";
import { BerthError } from "../../src/contract/errors.ts";
import { messageOf, unless } from "../../src/lib/system-errors.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { type Order, send, type Trial } from "./control.ts";
import { reportFailure } from "./failure.ts";
import { HOST_NAMES } from "./network.ts";
import { claimPlace, PLACE } from "./place.ts";
import { NOMAD, requirePrograms } from "./programs.ts";

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("It must be a number from 1 to 65535, or 0 for any free port.");
}

async function listen(number: number, flag: string): Promise<Server> {
  const server = createServer().listen(number, "127.0.0.1");
  await once(server, "listening").catch((cause: unknown) => {
    throw new BerthError("in_use", messageOf(cause), { hint: `choose another port with ${flag}`, cause });
  });
  return server;
}

async function up(options: { port: number; sshPort: number }): Promise<void> {
  requirePrograms();
  await using place = await claimPlace();
  if (!place) throw new BerthError("in_use", "a trial fleet is running", { hint: "sudo scripts/trial-fleet down" });
  const listeners = { api: await listen(options.port, "--port"), ssh: await listen(options.sshPort, "--ssh-port") };
  const isolated = join(import.meta.dirname, "../../scripts/isolated");
  // In a session of its own, so that Ctrl-C does not cut short the programs that it runs to clean up.
  const hub = spawn(isolated, [process.execPath, join(import.meta.dirname, "hub.ts")], {
    detached: true,
    env: { ...process.env, BERTH_TEST_SCRATCH: PLACE.root },
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  const exited = once(hub, "exit");
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => hub.kill("SIGTERM"));
  for (const [name, listener] of Object.entries(listeners)) hub.send(name, listener, () => listener.close());
  const [code, signal] = (await exited) as [number | null, string | null];
  process.exitCode = code ?? (signal === "SIGTERM" ? 0 : 1);
}

async function down(): Promise<void> {
  const removed = await eventually(async () => {
    await using place = await claimPlace();
    // One that is still starting takes no orders yet, and one that is ending hangs up.
    if (!place) await unless(["ECONNRESET", "EPIPE"], send({ stop: true }));
    return place !== undefined;
  }, 300_000);
  if (!removed) throw new BerthError("in_use", "the trial fleet did not stop", { hint: "press Ctrl-C where it runs" });
  step("There is no trial fleet now");
}

async function order(what: Order): Promise<Trial> {
  const trial = await send(what);
  if (trial) return trial;
  throw new BerthError("not_found", "no trial fleet is running", { hint: "sudo scripts/trial-fleet" });
}

async function nomad(args: string[]): Promise<void> {
  const { pid, nomadEnv } = await order({ stop: false });
  const words = [`--net=/proc/${pid}/ns/net`, NOMAD, ...args];
  const child = spawn("nsenter", words, { env: { ...process.env, ...nomadEnv }, stdio: "inherit" });
  process.exitCode = ((await once(child, "exit")) as [number | null])[0] ?? 1;
}

program.name("trial-fleet").description("a fleet of two hosts on this one computer").enablePositionalOptions();
program
  .command("up", { isDefault: true })
  .description("start it, and run until Ctrl-C (the default)")
  .option("--port <number>", "the API's port on loopback", port, 7430)
  .option("--ssh-port <number>", "the SSH port on loopback", port, 7432)
  .action(up);
program.command("down").description("delete it with its machines, also after a crash").action(down);
for (const [name, fault, description] of [
  ["cut", "cut", "drop all packets to and from a host"],
  ["mend", "mend", "let a host that was cut off back"],
  ["off", "powerOff", "kill all that runs on a host, as a power cut does"],
  ["on", "powerOn", "start a host again"],
] as const) {
  program
    .command(name)
    .description(description)
    .addArgument(new Argument("<host>").choices(HOST_NAMES))
    .action(async (host: string) => {
      await order({ fault, host });
    });
}
program
  .command("nomad")
  .description("run Nomad's command line against it")
  .argument("[args...]")
  .helpOption(false)
  .allowUnknownOption()
  .passThroughOptions()
  .action(nomad);

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error);
}
process.exit();
