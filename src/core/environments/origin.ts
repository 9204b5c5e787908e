// What `environment` and `repo` add to a request for a machine.

import type { CreateMachine } from "../../contract/api/machines.ts";
import type { EnvironmentSettings } from "../../contract/api/recipes.ts";
import { BerthError } from "../../contract/errors.ts";
import { layMounts } from "../../contract/mounts.ts";
import type { HostCapacity } from "../../host/interface/host.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { change, type MachineRow } from "../machines/rows.ts";
import { defaultSettings } from "../machines/settings.ts";
import { openBuild } from "./builds.ts";
import { readGrant } from "./grants.ts";
import { findEnvironment } from "./rows.ts";
import { cloneStep } from "./steps.ts";
import { walk } from "./walk.ts";

export interface Origin extends AsyncDisposable {
  /** The request, laid over the environment's settings. It goes through the same checks as one that was typed out. */
  input: CreateMachine;
  /** What the machine's disk starts from, given what it would start from otherwise. This clones, if need be. */
  prepare<Base extends Workplace["base"]>(plain: Base): Promise<Base>;
  furnish(db: Database, machine: MachineRow): Promise<void>;
}

function refuseTogether(request: CreateMachine, field: "environment" | "repo", others: ("image" | "from")[]): void {
  const other = others.find((name) => request[name] !== undefined);
  if (request[field] === undefined || !other) return;
  throw new BerthError("invalid_argument", `${other} cannot be given with ${field}`, {
    hint: "leave one of them out",
    field: other,
  });
}

/** Variables, labels, services, mounts and secrets are laid over one by one. The environment's rules stay a layer of their own. */
function overSettings(settings: EnvironmentSettings, request: CreateMachine): CreateMachine {
  const { net: _net, allow: _allow, deny: _deny, writes: _writes, writeRules: _writeRules, ...defaults } = settings;
  const given = Object.fromEntries(Object.entries(request).filter(([, value]) => value !== undefined));
  const granted = (request.secrets ?? []).map((each) => readGrant(each).variable);
  const ownVariables = [...granted, ...Object.keys(request.env ?? {})];
  const secrets = (defaults.secrets ?? []).filter((each) => !ownVariables.includes(readGrant(each).variable));
  const env = Object.entries(defaults.env ?? {}).filter(([variable]) => !granted.includes(variable));
  return {
    ...defaults,
    ...given,
    env: { ...Object.fromEntries(env), ...request.env },
    labels: { ...defaults.labels, ...request.labels },
    services: { ...defaults.services, ...request.services },
    mounts: layMounts(defaults.mounts, request.mounts),
    secrets: [...secrets, ...(request.secrets ?? [])],
  };
}

export async function originOf(
  core: Core,
  caller: Caller,
  request: CreateMachine,
  capacity: HostCapacity,
): Promise<Origin> {
  refuseTogether(request, "environment", ["image", "from"]);
  refuseTogether(request, "repo", ["from"]);
  const environment =
    request.environment === undefined
      ? undefined
      : await findEnvironment(core.db, caller.projectId, request.environment);
  const settings = environment ? fromJson(environment.settings) : {};
  // It starts as a machine from a snapshot does. A step's machine has no variables or services to pass on, and its size,
  // which may be that of another recipe, must not carry over.
  const { cpus, memory, disk, pids } = defaultSettings(capacity);
  const input = environment
    ? { cpus, memory, disk, pids, ...overSettings(settings, request), from: environment.snapshotId }
    : request;
  const held = new AsyncDisposableStack();

  return {
    input,
    async prepare(base) {
      if (request.repo === undefined) return base;
      const build = held.use(await openBuild(core, caller));
      const both = (list: "allow" | "deny") => [...(settings[list] ?? []), ...(request[list] ?? [])];
      const steps = walk(core, caller, build, {
        environment: null,
        base,
        steps: [cloneStep(request.repo)],
        settings: {
          ...input,
          net: request.net ?? settings.net,
          allow: both("allow"),
          deny: both("deny"),
          writes: request.writes ?? settings.writes,
          writeRules: [...(settings.writeRules ?? []), ...(request.writeRules ?? [])],
        },
      });
      let next = await steps.next();
      while (!next.done) next = await steps.next();
      return { ...base, snapshotId: next.value.snapshotId };
    },
    async furnish(db, machine) {
      if (!environment) return;
      // If it was deleted meanwhile, the machine would start without its deny rules.
      await findEnvironment(db, caller.projectId, environment.id);
      await change(db, machine, { environment: environment.name });
    },
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}
