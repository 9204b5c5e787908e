// What E2B's clients expect to learn of files, beyond what Berth's own API tells.
import { z } from "zod";
import { FileType } from "../api/files.ts";
import { dictionary } from "../dictionary.ts";
import { FILE_METADATA } from "./file-metadata.ts";

/** So many fit in one message. */
export const DETAILS_AT_ONCE = 50;

export const FileDetails = z.object({
  /** Names, or numbers where there are none. Empty if the file has gone. */
  owner: z.string().max(256),
  group: z.string().max(256),
  /** What it is, or what it leads to. Null for a broken link. */
  leadsTo: FileType.nullable(),
  metadata: dictionary(z.string(), z.string()).refine(
    (all) => Object.entries(all).flat().join("").length <= FILE_METADATA.bytes,
  ),
});
export type FileDetails = z.output<typeof FileDetails>;

/** Of a watch's event: only the mode, owner or times changed, or a rename took a name away or brought a whole file. */
export const ChangeManner = z.enum(["attributes", "movedAway", "movedHere"]);
export type ChangeManner = z.output<typeof ChangeManner>;
