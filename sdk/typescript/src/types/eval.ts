import type { Duration, Size } from "./values.ts";

export type EvalCode = { bash: string; ts?: never } | { ts: string; bash?: never };

export interface EvalSettings {
  /** What the working directory holds at the start, by relative path. */
  files?: Record<string, string | Uint8Array>;
  stdin?: string;
  env?: Record<string, string>;
  /** 10 seconds by default. */
  timeout?: Duration;
  /** 128M by default. */
  memory?: Size;
  /** Network rules. Without any, the code has no network. */
  allow?: string[];
  deny?: string[];
}

export interface EvalResult {
  /** 124 if its time ran out, and 137 if its memory did. */
  exitCode: number;
  stdout: string;
  stderr: string;
  /** Output past the limit was dropped. */
  truncated: boolean;
  /** The value of TypeScript's last expression, as JSON would give it. */
  value?: unknown;
  /** Those that it added or changed: text as a string, and anything else as bytes. */
  files: Record<string, string | Uint8Array>;
  deleted: string[];
  timedOut: boolean;
  /** Which limit ended it, if one did. */
  reason: string | null;
  /** What the gateway refused it. */
  denied: string[];
  /** Seconds. */
  duration: number;
}
