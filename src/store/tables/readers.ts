import type { Json } from "../json.ts";

/** What an agent has been told so far. */
export interface Knowledge {
  /** The last event that was considered. */
  seq: number;
  /** The machines that it has used, the latest last, each with the ports that it knows to be open. */
  machines: [id: string, ports: number[]][];
  /** Commands whose end it has not seen. */
  commands: string[];
}

export interface ReaderTables {
  readers: { id: string; projectId: string; knows: Json<Knowledge>; usedAt: number };
}
