// Random histories on real machines, against a model in which a disk is a map from path to content.
import type { Berth, Machine } from "@berth/sdk";
import * as fc from "fast-check";
import { expect } from "vitest";
import { traces } from "../harness/host.ts";
import { sh, test } from "../harness/index.ts";

/** On the overlay, over a file of the image, in /tmp, and off the overlay. */
const PATHS = ["/root/a", "/etc/motd", "/tmp/b", "/var/lib/docker/c"];
const MOST_MACHINES = 4;

type Disk = Record<string, string>;
const VERBS = [
  "write",
  "write",
  "write",
  "remove",
  "snapshot",
  "snapshot",
  "fork",
  "from",
  "rollback",
  "rollback",
  "archive",
  "sleep",
  "resume",
  "delete",
  "forget",
] as const;
const Step = fc.record({ verb: fc.constantFrom(...VERBS), machine: fc.nat(99), pick: fc.nat(99) });

async function read(machine: Machine): Promise<Disk> {
  const lines = await sh(machine, `grep -sH . ${PATHS.join(" ")} || true`);
  return Object.fromEntries(
    lines
      .split("\n")
      .filter(Boolean)
      .map((line) => line.split(":")),
  );
}

async function play(
  berth: Berth,
  steps: { verb: (typeof VERBS)[number]; machine: number; pick: number }[],
): Promise<void> {
  const first = await berth.machines.create();
  await sh(first, "echo start > /etc/motd");
  const machines = [{ handle: first, disk: { "/etc/motd": "start" } as Disk }];
  const snapshots: { id: string; disk: Disk }[] = [];

  for (const [index, { verb, machine, pick }] of steps.entries()) {
    const chosen = machines[machine % machines.length]!;
    const { handle } = chosen;
    const path = PATHS[pick % PATHS.length]!;
    const snapshot = snapshots[pick % snapshots.length];
    const room = machines.length < MOST_MACHINES;

    if (verb === "write") {
      await sh(handle, `echo step${index} > ${path}`);
      chosen.disk = { ...chosen.disk, [path]: `step${index}` };
    } else if (verb === "remove") {
      await sh(handle, `rm -f ${path}`);
      chosen.disk = Object.fromEntries(Object.entries(chosen.disk).filter(([other]) => other !== path));
    } else if (verb === "snapshot") {
      snapshots.push({ id: (await handle.snapshot(`s${index}`)).id, disk: chosen.disk });
    } else if (verb === "fork" && room) {
      machines.push({ handle: (await handle.fork())[0]!, disk: chosen.disk });
    } else if (verb === "from" && room && snapshot) {
      machines.push({ handle: await berth.machines.create({ from: snapshot.id }), disk: snapshot.disk });
    } else if (verb === "rollback" && snapshot) {
      await handle.rollback(snapshot.id);
      chosen.disk = snapshot.disk;
    } else if (verb === "archive") {
      expect((await handle.archive()).state).toBe("archived");
    } else if (verb === "sleep" && (await handle.refresh()).state === "running") {
      expect((await handle.sleep()).state).toBe("asleep");
    } else if (verb === "resume") {
      await handle.resume();
      expect(await read(handle)).toEqual(chosen.disk);
    } else if (verb === "delete" && machines.length > 1) {
      await handle.delete();
      machines.splice(machines.indexOf(chosen), 1);
    } else if (verb === "forget" && snapshot) {
      await berth.snapshots.delete(snapshot.id);
      snapshots.splice(snapshots.indexOf(snapshot), 1);
    }
  }

  for (const { handle, disk } of machines) expect(await read(handle)).toEqual(disk);
  for (const { id, disk } of snapshots) {
    await machines[0]!.handle.rollback(id, { snapshotFirst: false });
    expect(await read(machines[0]!.handle)).toEqual(disk);
  }
  await Promise.all(machines.map(({ handle }) => handle.delete()));
  for (const { id } of snapshots) await berth.snapshots.delete(id);
}

test("random writes, snapshots, forks, rollbacks, archives and deletes agree with a simple model", async ({
  berth,
  server,
}) => {
  const history = fc.array(fc.noBias(Step), { minLength: 30, maxLength: 30 });
  const property = fc.asyncProperty(history, async (steps) => {
    await play(berth, steps);
    expect(await traces(server)).toEqual([]);
  });
  await fc.assert(property, { seed: Number(process.env.SEED ?? 7420), numRuns: 4, endOnFailure: true });
});
