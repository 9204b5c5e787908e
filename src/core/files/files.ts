import type { FileEvent, FileInfo } from "../../contract/api/files.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import type { ByteStream, GuestFiles } from "../../host/interface/guest.ts";
import { disposingAfter } from "../../lib/streams.ts";
import type { Caller } from "../access/caller.ts";
import { earlierTryActed, noteActed } from "../access/earlier-try.ts";
import { type Core, inBackground } from "../core.ts";
import { diskFullAdvice } from "../machines/disk-full.ts";
import { reach } from "../machines/reach.ts";
import { bootOf, findMachine } from "../machines/rows.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { record } from "../timeline/record.ts";

/** A machine's files as one caller may use them: each call is authorised, wakes the machine, and is recorded if it writes. */
export function filesOf(core: Core, caller: Caller, reference: string): GuestFiles {
  async function look<T>(work: (files: GuestFiles) => Promise<T>): Promise<T> {
    using here = await reach(core, caller, reference, "read");
    return await work((await here.guest()).files);
  }

  /** The machine stays awake until the stream ends. */
  async function download(at: object, open: (files: GuestFiles) => Promise<ByteStream>): Promise<ByteStream> {
    using held = new DisposableStack();
    const here = held.use(await reach(core, caller, reference, "read"));
    const content = await open((await here.guest()).files);
    // Not waited for: files must be readable while the host's disk is full.
    const event = { kind: "file.read", machineId: here.machine.id, data: at };
    inBackground(core, "record a read", recordRationed(core, core.db, caller, event));
    return disposingAfter(content, held.move());
  }

  async function alter<T>(verb: string, data: object, work: (files: GuestFiles) => Promise<T>): Promise<T> {
    using here = await reach(core, caller, reference, "operate");
    try {
      const result = await work((await here.guest()).files);
      await record(core.db, caller, { kind: `file.${verb}`, machineId: here.machine.id, data });
      return result;
    } catch (error) {
      if (!hasCode(error, "disk_full")) throw error;
      throw new BerthError("disk_full", error.message, {
        hint: await diskFullAdvice(core, here.machine),
        cause: error,
      });
    }
  }

  /** The server or the agent may have died after an earlier try's move, and before its answer. */
  async function moveOnce(files: GuestFiles, request: Parameters<GuestFiles["move"]>[0]): Promise<FileInfo> {
    const describe = (path: string): Promise<FileInfo> => files.stat({ path, user: request.user, follow: false });
    const [source] = await Promise.allSettled([describe(request.from)]);
    if (source.status === "fulfilled") await noteActed(core.db, caller);
    else if (hasCode(source.reason, "file_not_found") && (await earlierTryActed(core.db, caller)))
      return describe(request.to);
    return files.move(request);
  }

  return {
    read: (at, signal) => download(at, (files) => files.read(at, signal)),
    readTree: (at, signal) => download(at, (files) => files.readTree(at, signal)),
    stat: (at): Promise<FileInfo> => look((files) => files.stat(at)),
    details: (paths) => look((files) => files.details(paths)),
    list: (at) => look((files) => files.list(at)),
    // Waiting for changes is not work, so a watch does not keep the machine awake.
    async watch({ wake = true, ...at }, signal): Promise<AsyncIterable<FileEvent>> {
      if (wake) return look((files) => files.watch(at, signal));
      const machine = await findMachine(core, caller, reference, "read");
      if (machine.desired !== "archived")
        return (await core.host.machines.guest(bootOf(machine))).files.watch(at, signal);
      throw new BerthError("machine_not_running", `machine "${machine.name}" was archived`, {
        hint: "watch again to resume it",
      });
    },
    write: (at, content, signal) => alter("written", at, (files) => files.write(at, content, signal)),
    writeTree: (at, tar, signal) => alter("unpacked", at, (files) => files.writeTree(at, tar, signal)),
    makeDirectory: (at) => alter("created", at, (files) => files.makeDirectory(at)),
    move: (request) => alter("moved", request, (files) => moveOnce(files, request)),
    remove: (at) => alter("removed", at, (files) => files.remove(at)),
  };
}
