// Once the clients and the faults have stopped: compares all that the server has with all that it acknowledged.
import { mapLimited } from "../../src/lib/turns.ts";
import type { Scene } from "./client.ts";
import { HOG } from "./full-pool.ts";
import { type Attempts, type Background, miscounts, VOLUME } from "./model.ts";
import * as probes from "./probes.ts";

const exactly = (names: Iterable<string>): Attempts =>
  new Map([...names].map((name) => [name, { taskId: "", acknowledged: true }]));

async function auditBackground({ berth }: probes.Viewer, { id, subject, output, mayBeCut }: Background) {
  const { state, exitCode, stdout, reason } = await (await berth.commands.get(id)).result();
  if (state === "interrupted" && !mayBeCut())
    return [`nothing explains its interruption in ${subject.name}: ${reason}`];
  const isRight = state === "interrupted" ? output.startsWith(stdout) : exitCode === 0 && stdout === output;
  return isRight ? [] : [`it ended with ${exitCode ?? state}, and its output is ${JSON.stringify(stdout)}`];
}

export async function audit({ rig, model, common, journal }: Scene): Promise<void> {
  const { berth } = rig.server;
  const viewer = { berth, rig };
  const { check } = journal;

  await check("machines", async () => {
    const names = (await berth.machines.list().toArray()).map(({ name }) => name);
    return miscounts(exactly([HOG, ...model.machines.values().map(({ name }) => name)]), names);
  });
  const { checkState, checkFiles, checkVariable, checkService, checkRule, checkCheckpoint } = probes;
  await mapLimited([...model.machines], 4, async (subject) => {
    // The state comes first, as the others wake it.
    for (const probe of [checkState, checkFiles, checkVariable, checkService, checkRule, checkCheckpoint])
      await check("a machine", () => probe(viewer, subject));
  });
  await check("the volume", () => checkFiles(viewer, common, model.volume, VOLUME.path));

  await check("snapshots", async () => {
    const asked = (await berth.snapshots.list().toArray()).filter(({ cause }) => cause === "request");
    return miscounts(
      exactly(model.snapshots.values().map(({ id }) => id)),
      asked.map(({ id }) => id),
    );
  });
  for (const saved of model.snapshots) await check("a snapshot", () => probes.checkSnapshot(viewer, saved));
  for (const command of model.background) await check(`command ${command.id}`, () => auditBackground(viewer, command));

  await check("writes at the upstream", async () => miscounts(model.effects, rig.arrivals));
  await check("the ledger", async () => {
    const ledger = await berth.effects.list().toArray();
    const sent = ledger.filter(({ state }) => state === "sent").map(({ request }) => request?.body ?? "");
    const open = ledger.filter(({ state }) => state !== "sent" && state !== "failed");
    return [...miscounts(exactly(rig.arrivals), sent), ...open.map(({ id, state }) => `${id} is ${state}`)];
  });

  const inTasks = async (attempts: Attempts, read: (taskId: string) => Promise<string[]>): Promise<string[]> => {
    const taskIds = new Set(attempts.values().map(({ taskId }) => taskId));
    return miscounts(attempts, (await mapLimited([...taskIds], 4, read)).flat());
  };
  await check("checkpoints", () =>
    inTasks(model.checkpoints, (id) =>
      Array.fromAsync(berth.tasks.ref(id).checkpoints.list(), ({ note }) => note ?? ""),
    ),
  );
  await check("decisions", () =>
    inTasks(model.decisions, (id) => Array.fromAsync(berth.tasks.ref(id).decisions(), ({ text }) => text)),
  );
  await check("the timeline", async () => {
    const { intact, problem } = await berth.timeline.verify();
    return intact ? [] : [problem ?? "its chain is broken"];
  });
}
