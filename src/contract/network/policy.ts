export const NETWORK_MODES = ["closed", "allowlist", "open"] as const;
export type NetworkMode = (typeof NETWORK_MODES)[number];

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
}

export function closedPolicy(machineName: string): Policy {
  return { machineName, mode: "closed", allow: [], deny: [], secrets: [] };
}
