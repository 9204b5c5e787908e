// Takes a build through its steps, each from the cache if it is there.

import type { BuildEvent, BuiltStep } from "../../contract/api/environments.ts";
import { NetworkSettings } from "../../contract/api/network.ts";
import { type EnvironmentSettings, RECIPE_LIMITS } from "../../contract/api/recipes.ts";
import { repositoryOf } from "../../contract/repository.ts";
import { MiB } from "../../contract/units.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import type { Caller } from "../access/caller.ts";
import { exec } from "../commands/exec.ts";
import type { Launch } from "../commands/start.ts";
import type { Core } from "../core.ts";
import { warmUp } from "../live/environment.ts";
import { destroy } from "../machines/delete.ts";
import type { Build } from "./builds.ts";
import { type CachedStep, useCached } from "./cache.ts";
import { copyStep } from "./copy-step.ts";
import { atField, stepFailure } from "./failure.ts";
import { cloneCommand, commitIn, GIT_VARIABLES, isCommit, lookUpCommand } from "./git.ts";
import { installCommand, presetsFor } from "./packages.ts";
import { type Job, runStep } from "./run-step.ts";
import { makeStepMachine, saveStep } from "./step-machines.ts";
import { digestOf, keyOf, type Step, type Work } from "./steps.ts";

export interface Course {
  environment: string | null;
  base: Workplace["base"];
  steps: Step[];
  settings: EnvironmentSettings;
  /** The commit to clone. Without one, the repository is asked. */
  commit?: string | null | undefined;
  noCache?: boolean | undefined;
  /** Seconds. */
  stepTimeout?: number | undefined;
  seen?: Job["seen"];
}

export interface Outcome {
  snapshotId: string | undefined;
  keys: string[];
  commit: string | null;
  steps: BuiltStep[];
}

const LOOK_UP_SECONDS = 120;

/** To name a package or a repository is to ask for it, so that one step may reach it. `closed` and `deny` still win. */
function termsFor(settings: EnvironmentSettings, work: Work): EnvironmentSettings {
  const wanted = ["cpus", "memory", "disk", "pids", ...Object.keys(NetworkSettings.shape)];
  const terms: EnvironmentSettings = Object.fromEntries(
    Object.entries(settings).filter(([key]) => wanted.includes(key)),
  );
  const implied =
    work.kind === "clone" ? [repositoryOf(work.repo).rule] : work.kind === "packages" ? presetsFor(work.packages) : [];
  return { ...terms, ...NetworkSettings.parse({ allow: [...(terms.allow ?? []), ...implied] }) };
}

async function lookUpCommit(core: Core, caller: Caller, { build, step, place }: Omit<Job, "timeout">, repo: string) {
  const repository = repositoryOf(repo);
  if (repository.ref && isCommit(repository.ref)) return repository.ref;
  const key = digestOf(build.id);
  await build.note({ currentKey: key });
  const machine = await makeStepMachine(core, caller, { ...place, key });
  try {
    const command = { argv: lookUpCommand(repository), env: GIT_VARIABLES, timeout: LOOK_UP_SECONDS };
    const result = await exec(core, caller, machine.id, { ...command, encoding: "utf8", maxOutput: MiB }, build.signal);
    await build.note();
    if (result.exitCode !== 0) throw await stepFailure(core, step, result, result.stderr);
    return commitIn(result.stdout, repository);
  } finally {
    await destroy(core, caller, machine, "its step is done");
  }
}

async function* perform(core: Core, caller: Caller, job: Job): AsyncGenerator<BuildEvent, CachedStep> {
  const { build, place } = job;
  const { work } = job.step;
  const run = (launch: Launch) => runStep(core, caller, job, () => launch);
  switch (work.kind) {
    case "image":
      return saveStep(core, caller, place, await makeStepMachine(core, caller, place, { archived: true }));
    case "live":
      return saveStep(core, caller, place, await warmUp(core, caller, job, work), { live: true });
    case "packages":
      return yield* runStep(core, caller, job, async ({ id }) => ({
        argv: await installCommand(core, caller, id, work.packages),
      }));
    case "clone":
      return yield* run({ argv: cloneCommand(repositoryOf(work.repo), work.commit ?? "HEAD"), env: GIT_VARIABLES });
    case "file":
      return yield* copyStep(core, caller, build, { place, file: work.file });
    case "run":
      // On the script's first line, so that the shell's line numbers are the user's.
      return yield* run({ shell: `set -e; ${work.script}`, cwd: work.cwd, user: work.user, env: work.env });
  }
}

export async function* walk(
  core: Core,
  asker: Caller,
  build: Build,
  course: Course,
): AsyncGenerator<BuildEvent, Outcome> {
  // One request makes many commands and snapshots here, so none can take its id from the request.
  const caller = { ...asker, requestId: undefined };
  const outcome: Outcome = { snapshotId: course.base.snapshotId, keys: [], commit: null, steps: [] };
  const timeout = course.stepTimeout ?? RECIPE_LIMITS.stepSeconds;
  const notBefore = course.noCache ? build.startedAt : 0;

  for (const [index, planned] of course.steps.entries()) {
    const base = { ...course.base, snapshotId: outcome.snapshotId };
    const placeOf = (work: Work): Workplace => ({
      key: keyOf(caller.projectId, base, work),
      environment: course.environment,
      base,
      terms: termsFor(course.settings, work),
      notBefore,
    });
    try {
      let step = planned;
      if (step.work.kind === "clone") {
        const known = build.commit ?? course.commit;
        const commit =
          known ?? (await lookUpCommit(core, caller, { build, step, place: placeOf(step.work) }, step.work.repo));
        await build.note({ commit });
        outcome.commit = commit;
        step = { ...step, title: `${step.title} at ${commit.slice(0, 12)}`, work: { ...step.work, commit } };
      }
      const place = placeOf(step.work);
      await build.comeTo(place.key);
      const found = await useCached(core.db, place);
      const built = { title: step.title, cached: found !== undefined && found.createdAt < build.startedAt };
      yield { type: "step", number: index + 1, of: course.steps.length, ...built };
      const result = found ?? (yield* perform(core, caller, { build, step, place, timeout, seen: course.seen }));
      outcome.snapshotId = result.snapshotId;
      outcome.keys.push(place.key);
      outcome.steps.push(built);
    } catch (error) {
      build.signal.throwIfAborted();
      throw atField(error, planned.field);
    }
  }
  return outcome;
}
