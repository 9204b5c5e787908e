import { Labels, type Problem } from "../../contract/api/values.ts";
import { hasCode } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { filesOf } from "../files/files.ts";
import { createMachine } from "../machines/create.ts";
import type { MachineRow } from "../machines/rows.ts";
import { forkMachine } from "../snapshots/fork.ts";
import { deadlineIn } from "./lifecycle.ts";
import { grantWish } from "./network-wish.ts";
import { changeSandbox, findSandbox, type NetworkWish, presentSandbox, type Sandbox } from "./rows.ts";
import { canCopyMemory } from "./snapshots.ts";
import { findTemplate } from "./templates.ts";

const DEFAULT_USER = "user";
/** A sandbox's time starts once it is up. Should the server die before that, it gets this much more. */
const BOOT_SECONDS = 600;

export interface NewSandbox extends Pick<Sandbox, "template" | "metadata" | "onTimeout" | "pausedRetention"> {
  timeout: number;
  autoResume: boolean;
  env: Record<string, string>;
  size: { cpus?: number | undefined; memory?: number | undefined };
  network: NetworkWish;
  mounts: string[];
  publicPorts?: boolean | undefined;
}

/** So that `berth ls --label` and the usage reports can tell sandboxes apart too. Half the room is left for others. */
function labelsAmong(metadata: Record<string, string>): Record<string, string> {
  const fitting = Object.entries(metadata).filter(([key, value]) => Labels.safeParse({ [key]: value }).success);
  return Object.fromEntries(fitting.slice(0, LIMITS.labels / 2));
}

function enrol(terms: Omit<Row<"sandboxes">, "machineId" | "endAt" | "pausedAt" | "pausesAgain">) {
  return async (db: Database, machine: MachineRow): Promise<void> => {
    const clock = { endAt: deadlineIn(terms.timeout + BOOT_SECONDS), pausedAt: null, pausesAgain: 0 } as const;
    await db
      .insertInto("sandboxes")
      .values({ ...terms, ...clock, machineId: machine.id })
      .execute();
  };
}

async function startClock(core: Core, caller: Caller, id: string, defaultUser: string): Promise<Sandbox> {
  const row = await findSandbox(core, caller, id, "operate");
  return presentSandbox(await changeSandbox(core, row, { defaultUser, endAt: deadlineIn(row.timeout) }));
}

/** An image from elsewhere may have no such user. */
function defaultUserOf(core: Core, caller: Caller, id: string): Promise<string> {
  return filesOf(core, caller, id)
    .stat({ path: "/", user: DEFAULT_USER, follow: false })
    .then(
      () => DEFAULT_USER,
      (error: unknown) => (hasCode(error, "invalid_argument") ? "root" : DEFAULT_USER),
    );
}

export async function createSandbox(core: Core, caller: Caller, input: NewSandbox): Promise<Sandbox> {
  requireScope(caller, "operate");
  const { e2b: operator } = core.settings;
  const { template, timeout, onTimeout, pausedRetention, env, autoResume } = input;
  const { source, ceiling } = await findTemplate(core, caller, template);
  const network = grantWish(input.network, operator, ceiling);
  const { id } = await createMachine(
    core,
    caller,
    {
      ...source,
      ...input.size,
      ...network,
      env,
      autoResume,
      mounts: input.mounts,
      isolation: operator.isolation,
      labels: labelsAmong(input.metadata),
      ttl: null,
    },
    enrol({
      template,
      timeout,
      onTimeout,
      pausedRetention,
      metadata: toJson(input.metadata),
      defaultUser: DEFAULT_USER,
      network: toJson({ wish: input.network, ceiling, rules: [...network.allow, ...network.deny] }),
      publicPorts: (input.publicPorts ?? operator.publicPorts) ? 1 : 0,
    }),
  );
  return startClock(core, caller, id, await defaultUserOf(core, caller, id));
}

export async function forkSandbox(
  core: Core,
  caller: Caller,
  id: string,
  { count, timeout }: { count: number; timeout: number },
): Promise<{ memory: boolean; forks: ({ sandbox: Sandbox } | { error: Problem })[] }> {
  const parent = await findSandbox(core, caller, id, "operate");
  const { template, metadata, defaultUser, network, publicPorts, onTimeout, pausedRetention } = parent;
  const { snapshot, forks } = await forkMachine(
    core,
    caller,
    id,
    // A shared task would hold back a write that a sibling has made, which no program for E2B expects.
    { count, live: canCopyMemory(parent), newTask: true },
    enrol({ template, metadata, defaultUser, network, publicPorts, onTimeout, pausedRetention, timeout }),
  );
  const outcomes = forks.map(async ({ machine, error }) =>
    error ? { error } : { sandbox: await startClock(core, caller, machine?.id ?? "", defaultUser) },
  );
  return { memory: snapshot.live, forks: await Promise.all(outcomes) };
}
