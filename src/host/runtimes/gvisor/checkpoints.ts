import type { Duplex } from "node:stream";
import { BerthError } from "../../../contract/errors.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import type { Instance } from "../runtime.ts";
import { control } from "./runsc.ts";

function explain(cause: unknown): unknown {
  const said = messageOf(cause);
  if (/disk quota exceeded|no space left/i.test(said)) return Object.assign(new Error(said), { code: "EDQUOT" });
  const deleted = /dentry\("(.{1,300}?)"\)\.beforeSave: deleted/.exec(said)?.[1];
  if (deleted === undefined) return cause;
  return new BerthError("conflict", `gVisor cannot save a machine while a deleted file is open in it: /${deleted}`, {
    hint: "end the process that holds the file, or have it keep such files in /dev/shm (TMPDIR=/dev/shm), and try again",
    cause,
  });
}

/**
 * runsc drops outward connections while it writes a checkpoint, and so changes what it has partly written: the copy's
 * epoll then reports a socket twice, which crashes programs. So they are dropped first, by a checkpoint that is given
 * no room and fails as soon as it has done that.
 */
async function dropConnections(directory: string): Promise<void> {
  const cramped = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=4k none stage && exec "$@"', "sh"];
  // Any other cause of failure meets the real one too.
  await Promise.allSettled([control(directory, ["checkpoint", "--leave-running", "--image-path=stage"], cramped)]);
}

/** `line` is the present connection to the agent. */
export function checkpoints(directory: string, line: () => Duplex | undefined): NonNullable<Instance["live"]> {
  return {
    pause: () => control(directory, ["pause"]),
    async save(into) {
      // Bytes for the agent would also change it midway.
      const held = line();
      held?.cork();
      using _corked = { [Symbol.dispose]: () => held?.uncork() };
      await dropConnections(directory);
      // Past the page cache, which would count as the machine's memory.
      const flags = ["--leave-running", "--compression=none", "--direct", `--image-path=${into}`];
      await control(directory, ["checkpoint", ...flags]).catch((error: unknown) => {
        throw explain(error);
      });
    },
    unpause: () =>
      control(directory, ["resume"]).catch((error: unknown) => {
        if (!/in state running/.test(messageOf(error))) throw error;
      }),
  };
}
