import type { Row } from "../tables.ts";

/** Memory that lies on a disk, or in a snapshot, for the next boot to carry on from. */
export interface SavedState {
  id: string;
  /** Those that were running. Copied whole, since a snapshot outlasts their rows. */
  commands: Pick<Row<"commands">, "id" | "request" | "fingerprint" | "key" | "createdAt">[];
  /** It is the machine's own last boot and no copy, so its commands are still running, under the same ids. */
  own: boolean;
}
