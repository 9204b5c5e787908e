import type { Size, Timestamp } from "./values.ts";

export interface Volume {
  id: string;
  name: string;
  /** Bytes that it may hold. */
  size: number;
  /** Bytes. Null if its host does not have it, or does not answer. */
  used: number | null;
  /** The names of the machines that mount it, archived ones too. */
  machines: string[];
  createdAt: Timestamp;
}

export interface NewVolume {
  name: string;
  /** 10G by default. */
  size?: Size;
}

export interface Mount {
  kind: "volume" | "bucket" | "repository";
  source: string;
  path: string;
  /** It was asked for, or the machine is speculative. */
  readOnly: boolean;
  /** What a repository is pinned to. */
  commit: string | null;
  /** The name of the secret that holds a bucket's key. */
  secret: string | null;
}
