import { BerthError } from "../../../contract/errors.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import type { Instance } from "../runtime.ts";
import { control } from "./runsc.ts";

function explain(cause: unknown): unknown {
  const said = messageOf(cause);
  if (/disk quota exceeded|no space left/i.test(said)) return Object.assign(new Error(said), { code: "EDQUOT" });
  const deleted = /dentry\(("[^\n]{1,300}?")\)\.beforeSave: deleted/.exec(said)?.[1];
  if (deleted === undefined) return cause;
  return new BerthError("conflict", `gVisor cannot save a machine while a deleted file is open in it: ${deleted}`, {
    hint: "end the process that holds the file, or have it keep such files in /dev/shm (TMPDIR=/dev/shm), and try again",
    cause,
  });
}

export function checkpoints(directory: string): NonNullable<Instance["live"]> {
  return {
    pause: () => control(directory, "pause"),
    async save(into) {
      // Past the page cache, which would count as the machine's memory.
      const flags = ["--leave-running", "--compression=none", "--direct", "--exclude-committed-zero-pages"];
      await control(directory, "checkpoint", ...flags, `--image-path=${into}`).catch((error: unknown) => {
        throw explain(error);
      });
    },
    unpause: () =>
      control(directory, "resume").catch((error: unknown) => {
        if (!/in state running/.test(messageOf(error))) throw error;
      }),
  };
}
