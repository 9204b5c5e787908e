// A recipe as a list of steps, and the key under which each is cached. Nothing here has an effect.
import { hash } from "node:crypto";
import type { Recipe, SentFile } from "../../contract/api/recipes.ts";
import type { Workplace } from "../../store/tables/environments.ts";

/** All that decides what a step leaves on the disk. Whatever is in here is in its key. */
export type Work =
  | { kind: "image" }
  | { kind: "packages"; packages: NonNullable<Recipe["packages"]> }
  | { kind: "clone"; repo: string; commit?: string }
  | { kind: "file"; file: SentFile }
  | ({ kind: "live" } & Pick<Recipe, "services" | "env" | "secrets" | "cpus" | "memory" | "disk" | "pids">)
  | { kind: "run"; script: string; cwd?: string; user?: string; env: Record<string, string> };

export interface Step {
  title: string;
  /** Where it stands in the recipe, as in `setup.2`. */
  field: string;
  work: Work;
}

/** Raise it when a kind of step comes to leave something else behind, so that old results are not taken for new ones. */
const KEY_VERSION = 1;
const TITLE_LENGTH = 100;

function titled(text: string): string {
  const [first = "", ...more] = text.trim().split("\n");
  return first.length > TITLE_LENGTH || more.length > 0 ? `${first.slice(0, TITLE_LENGTH)} …` : first;
}

export function cloneStep(repo: string): Step {
  return { title: titled(`clone ${repo}`), field: "repo", work: { kind: "clone", repo } };
}

export function stepsOf(recipe: Recipe): Step[] {
  const { packages = [], repo, files = [], setup = [] } = recipe;
  const copies = (field: string, list: SentFile[]): Step[] =>
    list.map((file, index) => ({
      title: titled(`copy to ${file.path}`),
      field: `${field}.${index}`,
      work: { kind: "file", file },
    }));

  const steps: Step[] = [];
  if (packages.length > 0) {
    const work: Work = { kind: "packages", packages: [...new Set(packages)].sort() };
    steps.push({ title: titled(`install ${packages.join(", ")}`), field: "packages", work });
  }
  if (repo !== undefined) steps.push(cloneStep(repo));
  steps.push(...copies("files", files));
  for (const [index, given] of setup.entries()) {
    const { run, cwd, user, env, files: later = [] } = typeof given === "string" ? { run: given } : given;
    steps.push(...copies(`setup.${index}.files`, later));
    if (run === undefined) continue;
    const work: Work = { kind: "run", script: run.trim(), cwd, user, env: { ...recipe.env, ...env } };
    steps.push({ title: titled(`run ${run.trim()}`), field: `setup.${index}`, work });
  }
  if (recipe.live) {
    const { services, env, secrets, cpus, memory, disk, pids } = recipe;
    const work: Work = { kind: "live", services, env, secrets, cpus, memory, disk, pids };
    steps.push({ title: "start the services, and save memory", field: "live", work });
  }
  // Every environment has a snapshot, which also keeps its image from being removed.
  return steps.length > 0 ? steps : [{ title: "start from the image", field: "image", work: { kind: "image" } }];
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function digestOf(value: unknown): string {
  return hash("sha256", JSON.stringify(value, withSortedKeys));
}

/** It covers the very snapshot that the step starts from, so a step that is run again puts all later ones out of date. */
export function keyOf(projectId: string, base: Workplace["base"], work: Work): string {
  return digestOf([KEY_VERSION, projectId, base.imageDigest, base.isolation, base.snapshotId, work]);
}
