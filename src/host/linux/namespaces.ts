// A threaded process cannot enter a user namespace, so each is made by a `cat` that waits in it until released.
import { writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { RANGE_SIZE } from "./id-ranges.ts";
import { start } from "./spawn.ts";

export interface HeldNamespaces extends Disposable {
  /** Valid until disposed. */
  path(kind: "user" | "net"): string;
}

async function hold(program: string, args: string[], idMap: string): Promise<HeldNamespaces> {
  const holder = await start(program, [...args, "cat"], ["pipe", "pipe", "pipe"]);
  const [input, output, errors] = holder.pipes;
  const release = (): void => void input?.destroy();
  try {
    await new Promise((resolve, reject) => {
      const said = errors ? text(errors) : Promise.resolve("");
      said.then((why) => reject(new Error(`cannot make a user namespace: ${why.trim()}`)), reject);
      // The echo shows that `cat` runs, and so that the namespaces exist.
      output?.once("data", resolve).resume();
      input?.write("\n");
    });
    await Promise.all(["uid_map", "gid_map"].map((name) => writeFile(`/proc/${holder.pid}/${name}`, idMap)));
  } catch (error) {
    release();
    throw error;
  }
  return { path: (kind) => `/proc/${holder.pid}/ns/${kind}`, [Symbol.dispose]: release };
}

/**
 * The user and network namespaces that a machine runs in. Host id 0 is never mapped.
 *
 * The machine's own host id creates them: per-user kernel limits, such as inotify instances, are also charged to a
 * namespace's creator, and host root's would run out at about 170 machines. CAP_SYS_ADMIN is kept for that step because
 * Ubuntu restricts namespaces made without it.
 */
export function createMachineNamespaces(idBase: number): Promise<HeldNamespaces> {
  const become = [`--reuid=${idBase}`, `--regid=${idBase}`, "--clear-groups"];
  const keep = ["--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"];
  return hold("setpriv", [...become, ...keep, "unshare", "--user", "--net"], `0 ${idBase} ${RANGE_SIZE}\n`);
}

/**
 * A mapping for id-mapped mounts. It must include host root, who mounts the overlay and makes its work files, or the
 * overlay turns read-only. That is why it is a namespace apart, in which nothing of the guest's ever runs.
 */
export function createMountMapping(idBase: number): Promise<HeldNamespaces> {
  return hold("unshare", ["--user"], `0 ${idBase} ${RANGE_SIZE}\n${RANGE_SIZE} 0 1\n`);
}
