// Looks at one machine or snapshot, and throws if it is not as the model has it.
import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Berth, CommandResult, ExecOptions } from "@berth/sdk";
import { DISK_LAYOUT } from "../../src/host/storage/disk-layout.ts";
import { unless } from "../../src/lib/system-errors.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { trueState } from "../harness/host.ts";
import { type Disk, differences, digestOf, noteAwake, type Subject, WORK } from "./model.ts";
import { PATIENCE_MS, type Rig } from "./rig.ts";

export const SERVICE = { name: "idler", argv: ["sleep", "987654"] };

export interface Viewer {
  berth: Berth;
  rig: Rig;
}

/** A command that did not succeed. A fault may explain that. */
export class CommandFailure extends Error {
  readonly result: CommandResult;
  readonly subject: Subject;
  constructor(subject: Subject, result: CommandResult) {
    const { state, exitCode, reason, stderr } = result;
    super(
      `a command in ${subject.name} ${state === "exited" ? `exited with ${exitCode}` : `was ${state}`}: ${reason ?? stderr}`,
    );
    this.result = result;
    this.subject = subject;
  }
}

export async function succeeding(subject: Subject, work: () => Promise<CommandResult>): Promise<CommandResult> {
  const began = performance.now();
  const result = await work();
  if (result.exitCode !== 0) throw new CommandFailure(subject, result);
  subject.answeredAt = began;
  noteAwake(subject);
  return result;
}

export const shell = ({ berth }: Viewer, subject: Subject, script: string, options: Pick<ExecOptions, "key"> = {}) =>
  succeeding(subject, () => berth.machines.ref(subject.id).exec(`set -e\n${script}`, options));

export async function checkFiles(viewer: Viewer, subject: Subject, disk = subject.disk, directory = WORK) {
  const script = `[ ! -d ${directory} ] || { cd ${directory}; find . -type f ! -name '.*' -exec sha256sum {} +; }`;
  const { stdout } = await shell(viewer, subject, script);
  const found = stdout.matchAll(/^(\w+) +\.\/(.*)$/gm).map(([, digest = "", name = ""]) => [name, digest] as const);
  const wrong = differences(disk, new Map(found));
  assert(wrong.length === 0, `in ${subject.name}:${directory}, ${wrong.join(", ")}`);
}

/** Straight from the pool, which takes no boot. */
export async function filesInSnapshot({ rig }: Viewer, id: string): Promise<Map<string, string>> {
  const directory = join(rig.server.home.pool, "snapshots", id, DISK_LAYOUT.upper, WORK);
  const found = new Map<string, string>();
  for (const name of (await unless("ENOENT", readdir(directory))) ?? [])
    if (!name.startsWith(".")) found.set(name, digestOf(await readFile(join(directory, name))));
  return found;
}

export async function checkSnapshot(viewer: Viewer, { id, disk }: { id: string; disk: Disk }): Promise<void> {
  const wrong = differences(disk, await filesInSnapshot(viewer, id));
  assert(wrong.length === 0, `in snapshot ${id}, ${wrong.join(", ")}`);
}

/** The model, the server and the kernel must all agree. Nobody else may be using the machine. */
export async function checkState({ berth, rig }: Viewer, subject: Subject): Promise<void> {
  const { id, name, state: expected, tag } = subject;
  const { state, labels } = await berth.machines.get(id);
  let actual = await trueState(rig.server, id);
  // An agent that is killed in a frozen cgroup runs in order to exit, and the group is not frozen meanwhile.
  if (state === "asleep" && actual === "running" && subject.upsetAt > subject.answeredAt)
    await eventually(async () => (actual = await trueState(rig.server, id)) !== "running", PATIENCE_MS / 4);
  assert((expected ?? state) === state, `${name} should be ${expected}, and is said to be ${state}`);
  assert(actual === (state === "failed" ? "archived" : state), `${name} is said to be ${state}, and is ${actual}`);
  assert(labels.tag === tag, `${name} should have the label ${tag}, and has ${labels.tag}`);
}

export async function checkVariable(viewer: Viewer, subject: Subject): Promise<void> {
  const { stdout } = await shell(viewer, subject, 'printf %s "$TAG"');
  assert(stdout === subject.tag, `${subject.name} should have the variable ${subject.tag}, and has "${stdout}"`);
}

export async function checkService(viewer: Viewer, subject: Subject): Promise<void> {
  const wanted = Number(subject.hasService);
  const listed = await viewer.berth.machines.ref(subject.id).services.list().toArray();
  assert(listed.length === wanted, `${subject.name} should list ${wanted} services, and lists ${listed.length}`);
  let running = Number.NaN;
  const isRight = await eventually(async () => {
    running = Number((await shell(viewer, subject, `pgrep -cxf '${SERVICE.argv.join(" ")}' || true`)).stdout);
    return running === wanted;
  }, PATIENCE_MS / 2);
  assert(isRight, `${subject.name} should run ${wanted} of its service, and runs ${running}`);
}

export async function checkRule(viewer: Viewer, subject: Subject): Promise<void> {
  const script = `curl -s -m 60 -o /dev/null -w '%{http_code}' http://${viewer.rig.library}/ || true`;
  const { stdout: status } = await shell(viewer, subject, script);
  const wanted = subject.mayRead ? "200" : "403";
  assert(status === wanted, `${subject.name} should get ${wanted} from the library, and gets ${status}`);
}

export async function checkCheckpoint({ berth }: Viewer, { id, name, checkpoint }: Subject): Promise<void> {
  const last = (await berth.machines.ref(id).task.checkpoints.get<string>())?.data;
  assert(last === checkpoint, `the last checkpoint of ${name} should be ${checkpoint}, and is ${last}`);
}
