import type { HandBack } from "../../contract/api/desktop.ts";

/** A machine has at most one of each. */
interface PerMachine {
  machineId: string;
  actor: string;
  createdAt: number;
}

export interface DesktopTables {
  /** A person has control for as long as the row exists. `holder` is a SHA-256 of their key's id and their viewer's. */
  desktopLeases: PerMachine & { holder: string; expiresAt: number };
  desktopHandBacks: PerMachine & { how: HandBack["how"]; note: string | null };
  desktopRequests: PerMachine & { reason: string };
  /** `hash` covers the ticket and the path that it opens. `caller` is JSON. */
  socketTickets: { hash: string; caller: string; expiresAt: number };
}
