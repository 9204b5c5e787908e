import type { Policy } from "../../contract/network/policy.ts";

/** Where a bucket is, and the key to it. It is never logged or stored. */
export interface BucketKey {
  /** Changes whenever the rest does, and tells nothing of it. */
  stamp: string;
  endpoint: string;
  region: string;
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken: string | undefined;
  /** All that rclone may reach. */
  policy: Policy;
}

export interface BucketSource {
  projectId: string;
  /** As the user wrote it. */
  source: string;
  /** `BUCKET[/PREFIX]`. */
  location: string;
  /** The name of the secret that holds its key. */
  secret: string;
}

/** A repository, and all that git may reach and use to read it. */
export interface Remote {
  projectId: string;
  url: string;
  policy: Policy;
}

/** Of these, only `readOnly` can change while a boot runs, and only to false. */
export type MountSpec = { path: string; readOnly: boolean } & (
  | { kind: "volume"; volumeId: string; size: number; mayBeNew: boolean }
  | ({ kind: "bucket"; key: BucketKey | null } & BucketSource)
  | ({ kind: "repository"; commit: string } & Remote)
);

/** One machine's cache of one bucket. It lasts until the machine has stopped and all that it wrote is in the bucket. */
export interface BucketCache extends BucketSource {
  id: string;
  machineId: string;
  /** Of the key that the host was last given, and empty if that was none. Null once the host has restarted. */
  keyStamp: string | null;
  /** False once its machine has stopped. It then holds writes that are not yet in the bucket. */
  mounted: boolean;
  bytes: number;
}

export interface BucketNews {
  kind: "remounted" | "unsent" | "sent";
  cacheId: string;
  machineId: string;
  projectId: string;
  source: string;
  reason: string;
}

/** A project's copy of one repository, and the commits that are checked out from it. */
export interface RepositoryCache {
  projectId: string;
  url: string;
  commits: string[];
  bytes: number;
  /** When a commit was last added or removed. */
  changedAt: number;
}

export interface StoredVolumes {
  volumes: { id: string; bytes: number }[];
  buckets: BucketCache[];
  repositories: RepositoryCache[];
}

/** A machine's mounts travel in its `BootSpec`. This is the rest. A call about a thing that a host lacks does nothing. */
export interface HostVolumes {
  list(): Promise<StoredVolumes>;
  remove(volumeId: string): Promise<void>;

  /** Throws unless the key can list the bucket. */
  checkBucket(location: string, key: BucketKey): Promise<void>;
  listBuckets(): Promise<BucketCache[]>;
  /** With null, the cache is cut off from its bucket, and keeps what is unsent. */
  setBucketKey(cacheId: string, key: BucketKey | null): Promise<void>;
  /** Drops unsent writes for good, unless it is mounted. */
  discardBucket(cacheId: string): Promise<void>;
  /** What has happened to caches since the last call. */
  takeNews(): Promise<BucketNews[]>;

  /** What `git ls-remote` prints for these names. It is untrusted. */
  listRefs(remote: Remote, names: string[]): Promise<string>;
  /** Brings a commit into the cache, and returns its whole id. `commit` may be the start of one. */
  checkOut(remote: Remote, commit: string): Promise<string>;
  /** Removes these commits, but for any that a boot has mounted, and the whole cache if none is left. */
  removeCommits(cache: Pick<RepositoryCache, "projectId" | "url" | "commits">): Promise<void>;
}
