// The surveyor's side: it runs in a walker process, and answers one line of JSON for each that it is sent.
// No snapshot is kept to compare with, since that would hold deleted data against the machine's quota.
import { readFile, rename, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { fromUnicode, look, raw } from "../diff/walker/files.ts";
import type { Survey } from "../interface/observer.ts";
import { changesBetween, fold } from "./changes.ts";
import { DIRECTORY, type FileList, listFiles, TooManyFiles, WHITEOUT } from "./file-list.ts";

export interface SurveyJob {
  id: number;
  upper: string;
  image: string;
  /** The upper directory of the snapshot that the disk is a copy of. */
  origin: string | null;
  /** The lists are at this path, with `.0` and `.1`: the last that core has recorded, and the next. */
  lists: string;
  /** Of the subvolume. */
  uuid: string;
  mark: number;
  since: number;
}

export type SurveyAnswer = { id: number } & ({ survey: Survey } | { error: string });

type Stamps = Map<string, string>;

interface StoredList {
  version: 1;
  uuid: string;
  mark: number;
  /** Null if there were too many. */
  stamps: [string, string][] | null;
}

const stampsOf = (list: FileList): Stamps => new Map(list.entries().map(([path, { stamp }]) => [path, stamp]));

async function load({ lists, uuid, mark }: SurveyJob): Promise<StoredList | undefined> {
  const text = await unless("ENOENT", readFile(`${lists}.${mark % 2}`, "latin1"));
  try {
    const stored = JSON.parse(text ?? "") as StoredList;
    return stored.version === 1 && stored.uuid === uuid && stored.mark === mark ? stored : undefined;
  } catch {
    // It is not synced, so a power cut can leave anything.
    return undefined;
  }
}

async function store({ lists, uuid, mark: before }: SurveyJob, stamps: Stamps | null): Promise<number> {
  const mark = before + 1;
  const stored: StoredList = { version: 1, uuid, mark, stamps: stamps && [...stamps] };
  await writeFile(`${lists}.new`, JSON.stringify(stored), { encoding: "latin1", mode: 0o600 });
  await rename(`${lists}.new`, `${lists}.${mark % 2}`);
  return mark;
}

/** With no earlier list, the files' own times tell all but deletions. */
function asItWas(now: FileList, since: number): Stamps {
  const older = now.entries().filter(([, { bornAt }]) => bornAt < since);
  return new Map(
    older.map(([path, { stamp, changedAt }]) => [
      path,
      changedAt < since || stamp === DIRECTORY || stamp === WHITEOUT ? stamp : "",
    ]),
  );
}

async function survey(job: SurveyJob): Promise<Omit<Survey, "tookMs">> {
  const [image, origin] = [fromUnicode(job.image), job.origin && fromUnicode(job.origin)];
  const stored = await load(job);
  try {
    const now = await listFiles(job.upper, image);
    const original = origin && look(origin) ? stampsOf(await listFiles(origin, image)) : undefined;
    const before = original ?? (stored?.stamps ? new Map(stored.stamps) : asItWas(now, job.since));
    const changes = fold(changesBetween(before, now, { from: job.since, to: Date.now() }));
    const isSame = stored?.stamps && changes.length === 0 && before.size === now.size;
    return {
      mark: isSame ? job.mark : await store(job, stampsOf(now)),
      changes: changes.map((each) => ({ ...each, path: raw(each.path).toString() })),
      ...(job.mark > 0 && !stored && { missed: "the host's list of files was lost, so deletions cannot be told" }),
    };
  } catch (error) {
    if (!(error instanceof TooManyFiles)) throw error;
    if (stored?.stamps === null) return { mark: job.mark, changes: [] };
    return { mark: await store(job, null), changes: [], missed: error.message };
  }
}

/** Until its input ends. */
export function serveSurveys(): void {
  const answer = (message: SurveyAnswer): boolean => process.stdout.write(`${JSON.stringify(message)}\n`);
  createInterface(process.stdin)
    .on("close", () => process.exit(0))
    .on("line", (line) => {
      const job = JSON.parse(line) as SurveyJob;
      const began = performance.now();
      survey(job).then(
        (found) => answer({ id: job.id, survey: { ...found, tookMs: performance.now() - began } }),
        (error: unknown) => answer({ id: job.id, error: messageOf(error) }),
      );
    });
}
