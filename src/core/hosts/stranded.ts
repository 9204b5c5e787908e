// A machine whose host is lost says so in its reason, until it is recovered or the host has rejoined.
import { sql } from "kysely";
import type { Database } from "../../store/store.ts";
import type { MachineRow } from "../machines/rows.ts";
import { lastUpload } from "../objects/backups.ts";
import { timeOf } from "../pages.ts";
import { volumesOfMachine } from "../volumes/rows.ts";
import { HostAwayError } from "./away.ts";

export const SAYS_LOST = sql<boolean>`coalesce(reason, '') like 'its host "%" was lost;%'`;

const opening = (row: MachineRow): string => `its host "${row.host}" was lost;`;

export async function strandedReason(db: Database, row: MachineRow): Promise<string> {
  const [volume] = await volumesOfMachine(db, row.id);
  if (volume) return `${opening(row)} it mounts volume "${volume.name}", so it waits for that host`;
  const upload = await lastUpload(db, row);
  if (!upload) return `${opening(row)} it was never uploaded, so it waits for that host`;
  const when = timeOf(upload.asOf);
  return `${opening(row)} \`berth recover ${row.name}\` brings it back as it was at ${when}, without what it wrote since`;
}

/** Before a wish is noted that only its host can carry out. Otherwise a call that failed would take effect later. */
export function refuseWhileStranded(row: MachineRow): void {
  if (row.host && row.state === "failed" && row.reason?.startsWith(opening(row)))
    throw new HostAwayError(row.host, true);
}
