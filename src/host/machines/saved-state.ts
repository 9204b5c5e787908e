// A guest's memory, in the directory `live` of its subvolume. No guest can reach that, and no export or import has it.
//
//   state.json    what it is, and what can load it
//   runtime/      the runtime's own files
//   logs/         the output so far of the commands that were running
import { copyFile, mkdir, open, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { Isolation } from "../../contract/api/machines.ts";
import { unless } from "../../lib/system-errors.ts";
import { listSegments, logsIn } from "../commands/segments.ts";

const Stamp = z.object({
  version: z.literal(1),
  id: z.string(),
  isolation: Isolation,
  runtime: z.string(),
  /** The guest's tools, by the name of their directory. The saved agent has them open. */
  tools: z.string().regex(/^\w+$/),
});
export type Stamp = z.output<typeof Stamp>;

/** Why state with this stamp is not to be loaded, if it is not. */
export function objectionTo(stamp: Stamp, wanted: Pick<Stamp, "id" | "isolation" | "runtime">): string | undefined {
  if (stamp.id !== wanted.id) return "it is no longer on its disk";
  if (stamp.isolation !== wanted.isolation) return `it is of the ${stamp.isolation} tier`;
  if (stamp.runtime !== wanted.runtime)
    return `version ${stamp.runtime} of the runtime saved it, and this is ${wanted.runtime}`;
  return undefined;
}

/** The log may be growing, and losing its middle. A record that is cut short is dropped when the copy is opened. */
async function copyLog(from: string, to: string): Promise<void> {
  await rm(to, { recursive: true, force: true });
  await mkdir(to, { recursive: true, mode: 0o700 });
  for (const start of await listSegments(from))
    await unless("ENOENT", copyFile(join(from, `${start}`), join(to, `${start}`)));
}

export function savedStateOn(disk: string) {
  const directory = join(disk, "live");
  const [stamp, taken, runtime] = [
    join(directory, "state.json"),
    join(directory, "taken.json"),
    join(directory, "runtime"),
  ];
  const logs = logsIn(join(directory, "logs"));
  const remove = (): Promise<void> => rm(directory, { recursive: true, force: true });
  return {
    runtime,
    remove,
    async begin(written: Stamp): Promise<void> {
      await remove();
      // One by one, since Node reports a full disk as ENOENT if it is to make parents.
      for (const path of [directory, runtime, dirname(logs), logs]) await mkdir(path, 0o700);
      await writeFile(stamp, JSON.stringify(written));
    },
    /** Undefined if there is none, or it is of a later format. */
    async stamp(): Promise<Stamp | undefined> {
      const text = await unless(["ENOENT", "ENOTDIR"], readFile(stamp, "utf8"));
      // A crash can leave it empty.
      return text ? Stamp.safeParse(JSON.parse(text)).data : undefined;
    },
    /** Before the guest runs. From then on the disk no longer matches, and to load it again would repeat what the guest did. */
    async take(): Promise<void> {
      await rename(stamp, taken);
      await using opened = await open(directory);
      await opened.sync();
    },
    /** Only if the guest never ran. */
    putBack: () => unless("ENOENT", rename(taken, stamp)),
    async addLogs(commandLogs: string, ids: string[]): Promise<void> {
      for (const id of ids) await copyLog(join(logsIn(commandLogs), id), join(logs, id));
    },
    async handOutLogs(commandLogs: string, ids: Record<string, string>): Promise<void> {
      for (const [from, to] of Object.entries(ids)) await copyLog(join(logs, from), join(logsIn(commandLogs), to));
    },
  };
}

/** The versions of the guest's tools that saved state in a pool cannot do without. */
export async function toolsOfSavedState(poolRoot: string): Promise<Set<string>> {
  const names = new Set<string>();
  for (const area of [join(poolRoot, "disks"), join(poolRoot, "snapshots")]) {
    for (const id of await readdir(area)) {
      const stamp = await savedStateOn(join(area, id)).stamp();
      if (stamp) names.add(stamp.tools);
    }
  }
  return names;
}
