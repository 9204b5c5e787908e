// One run, from the server's start to the audit.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { within } from "../../src/lib/waiting.ts";
import { scratchDirectory } from "../harness/scratch.ts";
import { startRelay } from "../remote/relay.ts";
import { audit } from "./audit.ts";
import { openClient, type Scene } from "./client.ts";
import { FAULTS, openFaults, type Relay } from "./faults.ts";
import { type Journal, openJournal, type Tally } from "./journal.ts";
import { noteBaseline } from "./leaks.ts";
import { emptyModel, VOLUME, WORK } from "./model.ts";
import { OPERATIONS } from "./operations/index.ts";
import { create } from "./operations/machines.ts";
import type { Options } from "./options.ts";
import { cardsOf, dealRound, diceFor, planSteps, type Step } from "./plan.ts";
import { checkRule, shell } from "./probes.ts";
import { type Rig, startRig } from "./rig.ts";

export interface Outcome {
  /** Taken before the closing round. */
  steps: number;
  tally: Tally;
  findings: string[];
  /** If there are findings: a directory with the journal and the server's log. */
  evidence?: string;
}

/** A kill would hide what the server has leaked, so the last server does every operation, under the other faults. */
function closingRound(seed: number, first: number): Step[] {
  const faults = Object.keys(FAULTS).filter((name) => name !== "kill the server");
  return dealRound(diceFor(seed, "closing"), first, Object.keys(OPERATIONS), faults);
}

/** Returns the number of steps. */
async function runClients(scene: Scene, relays: Relay[], { seed, steps, seconds }: Options): Promise<number> {
  using held = new DisposableStack();
  const clients = relays.map((relay, index) => held.use(openClient(scene, `c${index + 1}`, relay)));
  const deadline = performance.now() + (seconds ?? Number.POSITIVE_INFINITY) * 1000;
  let last = 0;
  function* untilOver(): Generator<Step> {
    for (const step of planSteps(seed, OPERATIONS, FAULTS)) {
      if (step.number > (steps ?? Number.POSITIVE_INFINITY) || performance.now() > deadline) return;
      yield step;
    }
  }
  const share = (plan: () => IteratorObject<Step>): Promise<unknown> =>
    Promise.all(
      clients.map((client, index) =>
        client.take(
          plan()
            .filter(({ number }) => (number - 1) % clients.length === index)
            .map((step) => ((last = Math.max(last, step.number)), step)),
        ),
      ),
    );
  await share(untilOver);
  const taken = last;
  await share(() => closingRound(seed, taken + 1).values());
  return taken;
}

async function torment(rig: Rig, journal: Journal, options: Options, held: AsyncDisposableStack): Promise<number> {
  const { server } = rig;
  const maker = { berth: server.berth, rig, model: emptyModel() };
  await checkRule(maker, await create({ ...maker, model: emptyModel(), token: "warm-up" }));
  const findLeaks = await noteBaseline(server);

  await server.berth.volumes.create({ name: VOLUME.name, size: "64M" });
  const common = await create({ ...maker, token: "common" }, { withVolume: true });
  Object.assign(common, { isCommon: true, state: undefined });
  await shell(maker, common, `mkdir ${WORK}`);
  const relays: Relay[] = [];
  while (relays.length < options.clients) relays.push(held.use(await startRelay(Number(new URL(server.url).port))));
  const faults = held.use(await openFaults(rig, maker.model, relays));
  const scene = { seed: options.seed, rig, model: maker.model, common, faults, journal };

  const steps = await runClients(scene, relays, options);
  await journal.check("the pool", () => faults.relent());
  journal.note("audit", "begins");
  await audit(scene);
  await journal.check("leaked", findLeaks);
  await journal.check("the server's log", async () => server.log().match(/^(?!\{"level":"(info|warn)").+$/gm) ?? []);
  journal.note("audit", "ends");
  return steps;
}

export const STEPS_IN_A_ROUND = cardsOf(OPERATIONS).length;

/** If `signal` fires, it clears up and throws. */
export async function torture(options: Options, signal?: AbortSignal): Promise<Outcome> {
  await using held = new AsyncDisposableStack();
  const rig = held.use(await startRig(options.clients));
  const journal = openJournal();
  const steps = await within(torment(rig, journal, options, held), undefined, signal);
  if (steps === undefined) throw signal?.reason;
  const { tally, findings } = journal;
  if (findings.length === 0) return { steps, tally, findings };
  const evidence = await scratchDirectory("torture");
  await writeFile(join(evidence, "journal.log"), `${journal.lines.join("\n")}\n`);
  await writeFile(join(evidence, "server.log"), rig.server.log());
  return { steps, tally, findings, evidence };
}
