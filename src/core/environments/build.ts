import type { BuildEnvironment, BuildEvent, BuildQuery, Environment } from "../../contract/api/environments.ts";
import type { EnvironmentSettings } from "../../contract/api/recipes.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { holdImage } from "../exports/images.ts";
import { newId } from "../ids.ts";
import { checkLive } from "../live/save.ts";
import { basisOf } from "../machines/create.ts";
import { checkSize, checkTier, withChanges } from "../machines/settings.ts";
import { enforceOnAll } from "../network/enforce.ts";
import { planNetwork } from "../network/plan.ts";
import { checkServices } from "../services/definitions.ts";
import { record } from "../timeline/record.ts";
import { checkMountable } from "../volumes/mounts.ts";
import { openBuild } from "./builds.ts";
import { atField } from "./failure.ts";
import { followGrants } from "./grants.ts";
import { findEnvironment, followersOf, lookUpEnvironment, presentEnvironment } from "./rows.ts";
import { stepsOf } from "./steps.ts";
import { type Outcome, walk } from "./walk.ts";

interface Checked {
  name: string;
  repo: string | null;
  settings: EnvironmentSettings;
  base: Workplace["base"];
}

/** Whatever `create` would refuse is refused before the first step, and for the same caller. */
async function check(core: Core, caller: Caller, { recipe }: BuildEnvironment): Promise<Checked> {
  const {
    name,
    image: wanted,
    repo = null,
    packages: _p,
    files: _f,
    setup: _s,
    stepTimeout: _t,
    live,
    ...settings
  } = recipe;
  const capacity = await core.host.capacity();
  const { image, imageDigest, ...basis } = await basisOf(core, caller, { image: wanted }, capacity);
  const isolation = settings.isolation ?? basis.isolation;
  const machine = withChanges(basis.settings, settings);
  checkTier(isolation, capacity);
  checkLive({ isolation, mounts: settings.mounts?.[0] ?? null }, { live });
  checkMountable(isolation, settings.mounts);
  checkSize(machine, capacity);
  checkServices(name, settings.services);
  for (const field of ["allow", "deny", "writeRules", "secrets"] as const) {
    const subject = { id: newId("machine"), name, env: machine.env };
    await planNetwork(core, caller, subject, { [field]: settings[field] }).catch((error: unknown) => {
      throw atField(error, field);
    });
  }
  return { name, repo, settings, base: { image, imageDigest, isolation } };
}

/** Until this one transaction, the environment is what it was. */
async function publish(
  core: Core,
  caller: Caller,
  { name, repo, settings }: Checked,
  outcome: Outcome,
): Promise<Environment> {
  const { projectId } = caller;
  const { snapshotId = "", commit } = outcome;
  const built = {
    snapshotId,
    stepKeys: toJson(outcome.keys),
    settings: toJson(settings),
    repo,
    commit,
    builtAt: Date.now(),
  };
  const { row, followers } = await core.db.transaction().execute(async (db) => {
    const before = await lookUpEnvironment(db, projectId, name);
    await db
      .insertInto("environments")
      .values({ id: newId("environment"), projectId, name, createdAt: built.builtAt, ...built })
      .onConflict((conflict) => conflict.columns(["projectId", "name"]).doUpdateSet(built))
      .execute();
    await record(db, caller, { kind: "environment.built", data: { name, snapshotId, commit } });
    const machines = await followersOf(db, { projectId, name }).execute();
    const secrets = { before: before && fromJson(before.settings).secrets, after: settings.secrets };
    for (const machine of machines) await followGrants(db, caller, machine, secrets);
    return { row: await findEnvironment(db, projectId, name), followers: machines };
  });
  // Also when nothing has changed, so that building again mends a machine that could not be told the last time.
  await enforceOnAll(core, followers);
  return presentEnvironment(core.db, row);
}

export async function buildEnvironment(
  core: Core,
  caller: Caller,
  input: BuildEnvironment & BuildQuery,
  left: AbortSignal,
): Promise<AsyncIterable<BuildEvent>> {
  requireScope(caller, "operate");
  const { recipe, refresh, noCache, resume, command, cursor } = input;
  const checked = await check(core, caller, input);
  const { name, repo, base, settings } = checked;

  return (async function* events(): AsyncGenerator<BuildEvent> {
    await using held = new AsyncDisposableStack();
    held.use(await holdImage(core, base.imageDigest));
    const build = held.use(await openBuild(core, caller, { resume, left }));
    yield { type: "started", build: build.id };
    const earlier = await lookUpEnvironment(core.db, caller.projectId, name);
    const outcome = yield* walk(core, caller, build, {
      environment: name,
      base,
      steps: stepsOf(recipe),
      settings,
      commit: earlier?.repo === repo && !refresh && !noCache ? earlier.commit : null,
      noCache,
      stepTimeout: recipe.stepTimeout,
      seen: { command, cursor },
    });
    await build.note();
    const environment = await publish(core, caller, checked, outcome);
    await held.disposeAsync();
    yield { type: "built", environment, steps: outcome.steps };
  })();
}
