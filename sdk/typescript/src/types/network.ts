import type { Duration, Timestamp } from "./values.ts";

export type NetworkMode = "closed" | "allowlist" | "open";

/** `[METHOD ]HOST[:PORT][/PATH]` with `*` wildcards, a CIDR with a port, or `@apt`, `@npm`, `@pip`, `@docker`, `@github`. */
export type Rule = string;

/** `pass` only records, `once` replays repeats, `ask` holds for approval, and `deny` refuses. */
export type WriteMode = "pass" | "once" | "ask" | "deny";

/** How writes are treated. Each setting comes from the most specific rule that has it. */
export interface WriteSettings<Time = Duration> {
  writes?: WriteMode;
  /** Fields of the body or the query (`to`, `order.id`, `header:X-Ref`) whose values tell one write from another. */
  identity?: string[];
  /** Overrides what the method and the known reads say. */
  treatAs?: "read" | "write";
  /** Doing it twice is the same as doing it once, as with PUT. */
  idempotent?: boolean;
  /** The upstream does a request once for each `Idempotency-Key`. */
  honoursKey?: boolean;
  /** How long a write with no key can be matched. By default, 24 hours. */
  window?: Time;
  /** How long a held request waits for a decision. By default, 20 seconds. */
  wait?: Time;
}

export interface WriteRule<Time = Duration> extends WriteSettings<Time> {
  rule: Rule;
}

export interface NetworkSettings {
  /** Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`. */
  net?: NetworkMode;
  /** Added to its rules. */
  allow?: Rule[];
  /** Added to its rules. They win over all else. */
  deny?: Rule[];
  /** Secrets to grant, each as `NAME` or `VARIABLE=NAME`. */
  secrets?: string[];
  /** For writes to any host, where no write rule says otherwise. Null lifts it. */
  writes?: WriteMode | null;
  /** Merged into any for the same rule. These allow nothing. */
  writeRules?: WriteRule[];
}

export interface NetworkChanges extends NetworkSettings {
  /** Taken out of `allow`, `deny` and `writeRules`, before any rule is added. */
  remove?: Rule[];
  /** Secrets to take away. */
  revoke?: string[];
}

export interface Grant {
  name: string;
  /** Holds the placeholder in the machine. */
  variable: string;
  placeholder: string;
  hosts: Rule[];
  /** Why the secret is withheld, if it is. */
  problem: string | null;
}

export interface NetworkPolicy {
  mode: NetworkMode;
  allow: Rule[];
  deny: Rule[];
  secrets: Grant[];
  writes: WriteMode | null;
  /** Their times are seconds. */
  writeRules: WriteRule<number>[];
  /** Those of its rules that come from its environment. */
  environment?: { name: string } & Pick<NetworkPolicy, "allow" | "deny" | "writes" | "writeRules">;
}

export interface Denial {
  /** When it last happened. */
  at: Timestamp;
  count: number;
  protocol: "dns" | "tcp" | "tls" | "http" | "https";
  /** `[METHOD ]HOST[:PORT][/PATH]`, without the query. */
  target: string;
  reason: string;
  /** What would lift it. */
  hint: string;
}

export interface NetworkReport extends NetworkPolicy {
  /** Newest first. */
  denials: Denial[];
}

export interface Secret {
  id: string;
  name: string;
  /** Where the placeholder is swapped for the value. */
  hosts: Rule[];
  /** What machines hold instead. It never changes. */
  placeholder: string;
  /** The names of the machines that it is granted to. */
  machines: string[];
  /** Why it is withheld from them, if it is. */
  problem: string | null;
  createdAt: Timestamp;
  updatedAt: Timestamp;
}

export interface SecretSettings {
  /** Never returned. One newline at its end is dropped. */
  value: string;
  /** Needed for a new secret. If left out, it stays bound as it was. */
  hosts?: Rule[];
}
