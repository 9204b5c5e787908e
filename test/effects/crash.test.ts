import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect } from "vitest";
import { networkLayout } from "../../src/host/network/layout.ts";
import { PATIENCE } from "../harness/index.ts";
import { createCounting, run } from "./counting.ts";

const { test, shop, arrivals, reads, upstream, write, bodies } = await createCounting();
const SEED = Number(process.env.BERTH_TEST_SEED ?? 9);

test("with kill -9 at each step, no write arrives twice and none is missing from the ledger", async ({
  server,
  berth,
}) => {
  const dev = await berth.machines.create({ allow: [shop], writeRules: [{ rule: shop, writes: "once", wait: 0 }] });
  const kill = () => server.stop("SIGKILL");
  const freeze = () => void process.kill(server.pid(), "SIGSTOP");
  /** An agent that tries until it hears of success. It tells the upstream of each refusal by a read, which needs no server. */
  const agent = (...names: string[]) =>
    names
      .map(
        (name) =>
          `until ${write("POST", "/mail", name)}; do curl -so /dev/null http://${shop}/refused; sleep 0.3; done`,
      )
      .join("\n");
  async function during(names: string[], crash: () => Promise<unknown>): Promise<string> {
    const command = await dev.commands.start(agent(...names));
    await crash();
    upstream.react = () => undefined;
    await server.start();
    return (await command.result()).stdout;
  }
  /** Resolves when `act` has been done, which is between the arrival of the write and its answer. */
  function onArrival(name: string, act: () => unknown): Promise<void> {
    const done = Promise.withResolvers<void>();
    upstream.react = async ({ body }) => {
      if (body !== name) return;
      await act();
      done.resolve();
    };
    return done.promise;
  }

  // While the upstream works on one write; the next then meets no server, and fails closed.
  let step = onArrival("in flight", kill);
  const said = await during(["in flight", "no server"], async () => {
    await step;
    await expect.poll(() => reads, PATIENCE).toContain("/refused");
    expect(bodies()).toEqual(["in flight"]);
  });
  expect(said).toMatch(/^#1 200 sent\n( 503 refused\n)+#2 200 sent\n$/);

  // With an outcome that the server has been sent and has not read, and a question likewise.
  step = onArrival("unread outcome", freeze);
  await during(["unread outcome", "unread question"], () => step.then(() => sleep(3000)).then(kill));

  // Wherever it falls, with several agents at work.
  const delays = await fc.sample(fc.integer({ min: 0, max: 60 }), { seed: SEED, numRuns: 4 });
  for (const [round, delay] of delays.entries()) {
    const lanes = [0, 1, 2, 3].map((lane) => [0, 1, 2, 3].map((n) => `${round}.${lane}.${n}`));
    step = onArrival(`${round}.0.0`, () => undefined);
    const others = await Promise.all(
      lanes
        .slice(1)
        .map((names) => dev.commands.start(`until [ -e go${round} ]; do sleep 0.05; done\n${agent(...names)}`)),
    );
    await dev.files.write(`go${round}`, "");
    await during(lanes[0]!, () => step.then(() => sleep(delay)).then(kill));
    await Promise.all(others.map((command) => command.result()));
  }

  // In the middle of a keep, which the client's retry takes up again.
  const [fork] = await dev.fork({ speculative: true });
  await run(fork!, ...["kept 1", "kept 2", "kept 3"].map((name) => write("POST", "/mail", name)));
  step = onArrival("kept 2", kill);
  const cutOff = server.fetch(`/v1/machines/${fork!.id}/keep`, { json: {} }).catch(() => "cut off");
  await step;
  await server.start();
  expect(await cutOff).toBe("cut off");
  await fork!.keep();
  expect(bodies().slice(-3)).toEqual(["kept 1", "kept 2", "kept 3"]);

  expect(new Set(bodies()).size).toBe(4 + 64 + 3);
  const ledger = await dev.effects().toArray();
  const sent = ledger.filter(({ state }) => state === "sent").map(({ request }) => request!.body);
  expect(sent.toSorted()).toEqual(bodies().toSorted());
  expect(new Set(sent).size).toBe(arrivals.length);
  expect(ledger.filter(({ state }) => state !== "sent" && state !== "failed")).toEqual([]);

  // If the gateway dies instead, nobody learns the outcome, and the retry is held.
  const gateway = Number(await readFile(networkLayout(server.home).pidFile, "utf8"));
  step = onArrival("lost", () => process.kill(gateway, "SIGKILL"));
  await run(dev, write("POST", "/mail", "lost"));
  await expect.poll(() => run(dev, write("POST", "/mail", "lost")), PATIENCE).toEqual(["423 held"]);
  expect((await dev.effects().toArray()).slice(-2)).toMatchObject([
    { state: "unknown", inFlight: false },
    { state: "held" },
  ]);
  expect(bodies().filter((body) => body === "lost")).toHaveLength(1);
});
