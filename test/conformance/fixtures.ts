import type { Command, Isolation, Machine, NewMachine } from "@berth/sdk";
import { expect } from "vitest";
import { TIERS } from "../../src/contract/tiers.ts";
import type { HomeOptions } from "../harness/homes.ts";
import { sh } from "../harness/index.ts";
import { createOutside } from "../network/outside.ts";

export const MEMORY = "512M";

export type Tier = Awaited<ReturnType<typeof openTier>>;

/** One server, and one machine `dev` that all tests share and leave running: an emulated machine is slow to boot. */
export async function openTier(isolation: Isolation, home: HomeOptions) {
  const outside = await createOutside(undefined, home);
  const size: NewMachine = { isolation, memory: MEMORY, disk: "1G", pids: 256, cpus: 1 };
  const test = outside.test.extend<{ dev: Machine; quietLog: undefined }>({
    dev: [
      async ({ server }, use) => use(await server.berth.machines.create({ name: "dev", ...size })),
      { scope: "file" },
    ],
    quietLog: [
      async ({ server }, use) => {
        const before = server.log().length;
        await use(undefined);
        expect(server.log().slice(before)).not.toMatch(/"level":"(error|fatal)"/);
      },
      { auto: true },
    ],
  });
  return { ...outside, test, isolation, size, can: TIERS[isolation] };
}

export async function soFar(command: Command): Promise<string> {
  const chunks = await Array.fromAsync(command.output({ follow: false }));
  return Buffer.concat(chunks.map((chunk) => chunk.data)).toString();
}

/** A counter behind an HTTP server, both only in memory. It prints each count, and `/N` adds N. */
export async function startCounter(machine: Machine): Promise<Command> {
  const program = `from http.server import *
count = 0
class Counter(BaseHTTPRequestHandler):
  def do_GET(self):
    global count
    count += int(self.path[1:]); print(count, flush=True)
    self.send_response_only(200); self.end_headers(); self.wfile.write(b"%d" % count)
server = HTTPServer(("127.0.0.1", 8000), Counter); print("up", flush=True); server.serve_forever()`;
  const command = await machine.commands.start(["python3", "-c", program], { key: "counter" });
  await command.output().next();
  return command;
}

export const add = async (machine: Machine, amount: number): Promise<number> =>
  Number(await sh(machine, `curl -sS 127.0.0.1:8000/${amount}`));

/** Oldest first. */
export const running = async (machine: Machine): Promise<Command[]> =>
  (await machine.commands.list({ state: "running" }).toArray()).reverse();
