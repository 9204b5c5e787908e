import type { Command, Isolation, Machine, NewMachine } from "@berth/sdk";
import { expect } from "vitest";
import { TIERS } from "../../src/contract/tiers.ts";
import type { HomeOptions } from "../harness/homes.ts";
import { sh } from "../harness/index.ts";
import { createOutside } from "../network/outside.ts";

export const MEMORY = "512M";
const COUNTER = "counter";
const WARNINGS = /^.*"level":"(warn|error|fatal)".*$/gm;

export type Tier = Awaited<ReturnType<typeof openTier>>;

/** One server, and one machine `dev` that all tests share and leave running: an emulated machine is slow to boot. */
export async function openTier(isolation: Isolation, home: HomeOptions) {
  const outside = await createOutside(undefined, home);
  const size: NewMachine = { isolation, memory: MEMORY, disk: "1G", pids: 256, cpus: 1 };
  const test = outside.test.extend<{ dev: Machine; newLog: () => string; tidy: undefined }>({
    dev: [
      async ({ server }, use) => use(await server.berth.machines.create({ name: "dev", ...size })),
      { scope: "file" },
    ],
    // What the server has logged since the test began, or last asked. The rest must be free of trouble.
    newLog: [
      async ({ server, onTestFailed }, use) => {
        const start = server.log().length;
        let seen = start;
        const newLog = (): string => {
          const unseen = server.log().slice(seen);
          seen += unseen.length;
          return unseen;
        };
        // It has the console of a guest that crashed.
        onTestFailed(() => console.error(server.log().slice(start).match(WARNINGS)?.join("\n") ?? "(no warnings)"));
        await use(newLog);
        expect(newLog()).not.toMatch(/"level":"(error|fatal)"|kernel crashed/);
      },
      { auto: true },
    ],
    // So that one failure is not followed by others.
    tidy: [
      async ({ server, dev, task }, use) => {
        const before = new Set((await running(dev)).map(({ id }) => id));
        await use(undefined);
        const others = (await server.berth.machines.list().toArray()).filter(({ id }) => id !== dev.id);
        const failed = task.result?.state === "fail";
        if (failed) for (const machine of [dev, ...others]) console.error(await lifeOf(machine));
        await Promise.all(others.map((machine) => machine.delete()));
        if (!failed) return;
        const left = (await running(dev)).filter(({ id, key }) => !before.has(id) && key !== COUNTER);
        await Promise.all(left.map((command) => command.kill()));
      },
      { auto: true },
    ],
  });
  return { ...outside, test, isolation, size, can: TIERS[isolation] };
}

/** Its starts and stops, which show whether it ended by itself, and why. */
async function lifeOf(machine: Machine): Promise<string> {
  const events = (await machine.timeline.list().toArray()).filter(({ kind }) => kind.startsWith("machine."));
  return events.map(({ kind, summary }) => `${machine.name} ${kind}: ${summary}`).join("\n");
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
  const command = await machine.commands.start(["python3", "-c", program], { key: COUNTER });
  await command.output().next();
  return command;
}

export const add = async (machine: Machine, amount: number): Promise<number> =>
  Number(await sh(machine, `curl -sS 127.0.0.1:8000/${amount}`));

/** Oldest first. */
export const running = async (machine: Machine): Promise<Command[]> =>
  (await machine.commands.list({ state: "running" }).toArray()).reverse();
