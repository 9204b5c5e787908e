import type { FileEvent } from "../../contract/api/files.ts";
import { FileDetails } from "../../contract/guest/file-details.ts";
import type { ByteStream, GuestFiles } from "../interface/guest.ts";
import { Change, File, Files, misbehaved, Nothing, Opened } from "./answers.ts";
import { type Call, type Link, streamOf, upload } from "./link.ts";

/** In deadlines: for work that grows with a tree. */
const LONG = 20;

async function* content(call: Call, limit: number): AsyncGenerator<Uint8Array, void> {
  for (let left = limit; ; ) {
    const item = await call.next();
    if (item.type !== "bytes") return call.parse(item, Nothing);
    left -= item.data.length;
    if (left < 0) throw misbehaved("more of a file than was asked for");
    yield item.data;
  }
}

async function download(call: Call, limit = Infinity): Promise<ByteStream> {
  await call.expect(Opened);
  return streamOf(call, content(call, limit));
}

async function* changes(call: Call, ready: FileEvent): AsyncGenerator<FileEvent, void> {
  yield ready;
  for (;;) {
    const event = call.parse(await call.next(), Change.nullable());
    if (!event) return;
    yield event;
  }
}

export function guestFiles(link: Link): GuestFiles {
  return {
    read: async (at, signal) => download(link.open("readFile", at, signal), at.length),
    write: async (at, bytes, signal) => upload(link.open("writeFile", at, signal), bytes, File),
    stat: (at) => link.ask("statFile", at, File),
    details: (paths) => link.ask("fileDetails", { paths }, FileDetails.array().length(paths.length)),
    list: (at) => link.ask("listFiles", at, Files),
    makeDirectory: (at) => link.ask("makeDirectory", at, File),
    move: (request) => link.ask("moveFile", request, File, LONG),
    remove: (at) => link.ask("removeFile", at, Nothing, LONG),
    async watch(at, signal) {
      const call = link.open("watchFiles", at, signal);
      const ready = await call.expect(
        Change.refine(({ type }) => type === "ready"),
        LONG,
      );
      return streamOf(call, changes(call, ready));
    },
    readTree: async (at, signal) => download(link.open("readTree", at, signal)),
    writeTree: async (at, tar, signal) => upload(link.open("writeTree", at, signal), tar, Nothing),
  };
}
