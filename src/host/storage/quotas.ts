import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readCounter } from "../../lib/kernel-file.ts";
import { run } from "../../lib/programs.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { describeSubvolume, request, struct, sysfsOf } from "./btrfs.ts";

const ENABLE_FULL = 1;
const ENABLE_SIMPLE = 4;
const MAX_REFERENCED = 1;
const LEVEL = 48n;

export interface Account {
  machineId: string;
  /** The machine's present disk. */
  disk: string;
}

/**
 * Disk limits. Simple quotas (Linux 6.7) charge data to the subvolume that wrote it for as long as anything holds it,
 * so all the disks that a machine has had share one group. Full quotas, the fallback, lose count when a snapshot joins a
 * group, so there the limit is on what the present disk refers to.
 */
export interface Quotas {
  mode: "simple" | "full";
  /** The group that a new disk of this machine must join. */
  groupFor(machineId: string): Promise<bigint | undefined>;
  /** Counts what a subvolume holds on disk against a machine, even beyond its limit, and all that is written to it later. */
  charge(subvolume: string, machineId: string): Promise<void>;
  limit(account: Account, bytes: number): Promise<void>;
  used(account: Account): Promise<number>;
  /** Notes that a subvolume is about to be deleted. Its group must stay for as long as its data does. */
  retireSubvolume(path: string): Promise<void>;
  retireMachine(machineId: string): Promise<void>;
  /** What deleted machines wrote that is still held. Full quotas cannot tell, and give 0. */
  heldForRetired(): Promise<number>;
  /** Removes the retired groups whose data is gone. Others are left alone: the file system may not be ours alone. */
  sweep(): Promise<void>;
}

function groupOf(machineId: string): bigint {
  return (1n << LEVEL) | BigInt(createHash("sha256").update(machineId).digest().readUIntBE(0, 6));
}

export async function openQuotas(root: string): Promise<Quotas> {
  const groups = join(await sysfsOf(root), "qgroups");
  if (!(await unless("ENOENT", readdir(groups)))) {
    if (!(await unless("EINVAL", request(root, "controlQuota", struct(16, ENABLE_SIMPLE))))) {
      await request(root, "controlQuota", struct(16, ENABLE_FULL));
    }
  }
  const simple = (await unless("ENOENT", readFile(join(groups, "mode"), "utf8")))?.trim() === "squota";

  const accountId = async ({ machineId, disk }: Account): Promise<bigint> =>
    simple ? groupOf(machineId) : (await describeSubvolume(disk)).id;
  const counter = async (id: bigint, name: string): Promise<number> =>
    Number(await unless("ENOENT", readCounter(join(groups, `${id >> LEVEL}_${BigInt.asUintN(48, id)}`, name)))) || 0;
  const retired = join(root, "retired-quotas");
  await mkdir(retired, { recursive: true });
  const retire = (id: bigint): Promise<void> => writeFile(join(retired, String(id)), "");

  async function groupFor(machineId: string): Promise<bigint | undefined> {
    if (!simple) return undefined;
    await unless("EEXIST", request(root, "createGroup", struct(16, 1, groupOf(machineId))));
    return groupOf(machineId);
  }

  return {
    mode: simple ? "simple" : "full",
    groupFor,
    async charge(subvolume, machineId) {
      const group = await groupFor(machineId);
      if (!group) return;
      const member = `0/${(await describeSubvolume(subvolume)).id}`;
      await run("btrfs", ["qgroup", "assign", "--no-rescan", member, `1/${BigInt.asUintN(48, group)}`, root]);
    },
    async limit(account, bytes) {
      await request(root, "limitGroup", struct(48, await accountId(account), MAX_REFERENCED, bytes));
    },
    async used(account) {
      const id = await accountId(account);
      // Reserved data is written but not yet on disk.
      return (await counter(id, "referenced")) + (await counter(id, "rsv_data"));
    },
    retireSubvolume: async (path) => retire((await describeSubvolume(path)).id),
    retireMachine: (machineId) => retire(groupOf(machineId)),
    async heldForRetired() {
      const machines = (await readdir(retired)).map(BigInt).filter((id) => id >> LEVEL > 0n);
      return (await Promise.all(machines.map((id) => counter(id, "referenced")))).reduce(
        (sum, bytes) => sum + bytes,
        0,
      );
    },
    async sweep() {
      // Members before the groups that they belong to.
      for (const id of (await readdir(retired)).map(BigInt).sort((a, b) => Number(a - b))) {
        if ((await counter(id, "referenced")) > 0) continue;
        try {
          await unless("ENOENT", request(root, "createGroup", struct(16, 0, id)));
          await rm(join(retired, String(id)), { force: true });
        } catch (error) {
          if (!isErrno(error, "EBUSY")) throw error;
        }
      }
    },
  };
}
