// QEMU's machine protocol, QMP. QEMU takes one client at a time, and the next waits in line.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { connectLines } from "./line-socket.ts";
import { vmPaths } from "./vm-record.ts";

/** Stopping a guest waits for its disk to be flushed. */
const DEADLINE_MS = 120_000;

const Answer = z.object({ return: z.unknown().optional(), error: z.object({ desc: z.string() }).optional() });

export async function tellQemu(directory: string, execute: string, args: object = {}): Promise<unknown> {
  using monitor = connectLines(vmPaths(directory).monitor);
  const signal = AbortSignal.timeout(DEADLINE_MS);
  async function send(command: object): Promise<unknown> {
    // An answer to a client that has gone may still come first.
    const id = randomUUID();
    const accept = (line: string) => (line.includes(id) ? Answer.parse(JSON.parse(line)) : undefined);
    const answer = await monitor.ask(JSON.stringify({ ...command, id }), accept, signal);
    if (answer.error) throw new Error(`QEMU refused "${execute}": ${answer.error.desc}`);
    return answer.return;
  }
  await send({ execute: "qmp_capabilities" });
  return await send({ execute, arguments: args });
}

export async function runState(directory: string): Promise<string> {
  return z.object({ status: z.string() }).parse(await tellQemu(directory, "query-status")).status;
}
