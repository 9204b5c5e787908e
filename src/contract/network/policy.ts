export const NETWORK_MODES = ["closed", "allowlist", "open"] as const;
export type NetworkMode = (typeof NETWORK_MODES)[number];

/** From the most lenient to the strictest. */
export const WRITE_MODES = ["pass", "once", "ask", "deny"] as const;
export type WriteMode = (typeof WRITE_MODES)[number];

/** How the writes that `rule` covers are treated. It allows nothing by itself. Times are seconds. */
export interface WriteRule {
  rule: string;
  writes?: WriteMode | undefined;
  identity?: string[] | undefined;
  treatAs?: "read" | "write" | undefined;
  idempotent?: boolean | undefined;
  honoursKey?: boolean | undefined;
  window?: number | undefined;
  wait?: number | undefined;
}

export interface WritePolicy<Rule = WriteRule> {
  /** For every host, where no rule says otherwise. */
  mode?: WriteMode | undefined;
  rules: Rule[];
  speculative: boolean;
  /** Each `HOST:PORT` whose writes go by the ledger with no rule, as it has responses for the machine to collect. */
  recorded: string[];
}

export interface GrantedSecret {
  name: string;
  /** The variable that holds the placeholder inside the machine. */
  variable: string;
  placeholder: string;
  value: string;
  /** Where the placeholder is swapped for the value. The grant also allows these. */
  rules: string[];
}

/** In place of a machine's name, for an eval. */
export const NO_MACHINE = "";

/** What one machine may reach. Rules are as the user wrote them, presets included. */
export interface Policy {
  machineName: string;
  mode: NetworkMode;
  allow: string[];
  deny: string[];
  secrets: GrantedSecret[];
  /** Without it, only writes to the hosts of its secrets are recorded. */
  writes?: WritePolicy | undefined;
}

export function closedPolicy(machineName: string): Policy {
  return { machineName, mode: "closed", allow: [], deny: [], secrets: [] };
}
