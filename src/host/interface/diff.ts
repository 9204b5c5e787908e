import type { Change } from "../../contract/api/diff.ts";
import type { ByteStream } from "./guest.ts";

/** A root file system as a guest would see it: a snapshot on its image, or the image alone. */
export interface Tree {
  imageDigest: string;
  snapshotId: string | null;
}

export interface Comparison {
  from: Tree;
  to: Tree;
  /** A snapshot that both descend from, or are. With it, only what was written since is looked at. */
  ancestorId: string | null;
  /** Absolute. Only this and what is under it. */
  path: string;
  patch: boolean;
  /** Also what every boot writes, and each file of Docker's. */
  all: boolean;
}

/** Nothing is held until a stream is read, and leaving one frees all that it held. */
export interface HostDiff {
  compare(comparison: Comparison, signal?: AbortSignal): AsyncIterable<Change>;
  /** `path` is absolute. Links are resolved inside the tree. */
  readFile(tree: Tree, path: string, signal?: AbortSignal): ByteStream;
}
