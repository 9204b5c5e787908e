import type { Packable } from "../../diff/walker/jobs.ts";
import type { UploadPlace, UploadRef } from "../../interface/objects.ts";

export type PorterJob =
  | ({ job: "upload"; tree: Packable; bases: UploadRef[] } & UploadPlace)
  | { job: "fetch"; upload: UploadRef; tree: Packable; like: string[] }
  | { job: "verify"; upload: UploadRef }
  | { job: "compare"; upload: UploadRef; tree: Packable }
  | { job: "remove"; uploads: (UploadPlace & { keep: string[] })[] };
