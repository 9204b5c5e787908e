import type { CarriedAccount, RebuildReport } from "../../contract/api/rebuild.ts";
import type { Tree } from "./diff.ts";

/** A disk on its way from one image to another. It was made from the snapshot in `from`, and nothing runs on it. */
export interface Move {
  from: Tree;
  to: { imageDigest: string; diskId: string };
  /** As `findKept` gave them. */
  kept: string[];
}

export type LeftBehind = Pick<RebuildReport, "leftBehind" | "leftBehindCount">;

/** Only for disks that hold their files as a tree on the host, so never a VM's. */
export interface HostRebuild {
  /** All that a rebuild would keep, with links resolved. Throws if one of `named` is missing or cannot be kept. */
  findKept(from: Tree, named: string[], signal?: AbortSignal): Promise<string[]>;
  /**
   * Strips the disk down to the kept paths, and fits those to the new image. `users` are carried over even if they own
   * nothing. After a failure, remove the disk.
   */
  carryOver(move: Move, options: { users: string[] }, signal?: AbortSignal): Promise<CarriedAccount[]>;
  /** What the snapshot changed in its image, and the disk now lacks. The disk is durable when this resolves. */
  leftBehind(move: Move, signal?: AbortSignal): Promise<LeftBehind>;
}
