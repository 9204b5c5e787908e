import type { FileEvent, FileInfo } from "./types/files.ts";
import type { ByteStream, CallOptions, Content, Listing } from "./types/values.ts";
import type { Api, Upload } from "./wire/api.ts";
import { collect, decodeText, encodeText } from "./wire/bytes.ts";

export interface FileOptions extends CallOptions {
  /** Owns what is created. A relative path starts at this user's home. By default, root. */
  user?: string;
}

export interface ReadOptions extends FileOptions {
  offset?: number;
  length?: number;
}

export interface WriteOptions extends FileOptions {
  /** Permission bits, as in `0o644`. A file that is replaced keeps its own by default. */
  mode?: number;
}

export interface TransferOptions extends FileOptions {
  /** If the source is itself a link: copy what it points to (the default), or the link. Links in a tree stay links. */
  follow?: boolean;
}

/** A function is called again for each try, so that an upload survives a dropped connection. */
export type Source = Content | (() => ByteStream);

export interface Files {
  read(path: string, options?: ReadOptions): Promise<Uint8Array>;
  readText(path: string, options?: ReadOptions): Promise<string>;
  /** A file of any size, with flat memory. It throws if it is cut short. */
  stream(path: string, options?: ReadOptions): AsyncGenerator<Uint8Array>;
  /** Replaces a file in one step, making its directories. A write that is cut short changes nothing. */
  write(path: string, content: Source, options?: WriteOptions): Promise<FileInfo>;
  /** Describes a link itself, unless told to `follow` it. */
  stat(path: string, options?: FileOptions & { follow?: boolean }): Promise<FileInfo>;
  /** A directory's entries, by name. */
  list(path: string, options?: FileOptions): Listing<FileInfo>;
  /** Makes a directory and its parents. */
  mkdir(path: string, options?: WriteOptions): Promise<FileInfo>;
  /** Makes a link at `path` that points to `target`. */
  symlink(target: string, path: string, options?: FileOptions): Promise<void>;
  move(from: string, to: string, options?: FileOptions): Promise<FileInfo>;
  remove(path: string, options?: FileOptions & { recursive?: boolean }): Promise<void>;
  /** Changes, from a first `ready` event on. If the connection drops it watches again, and yields `overflow`. */
  watch(path: string, options?: FileOptions & { recursive?: boolean }): AsyncGenerator<FileEvent>;
  /**
   * Copies a local file or tree so that it becomes `path`, with modes and links. A tree merges into what is there.
   *
   * @example
   * await machine.files.upload("./app", "/root/app"); // ./app/a.js is now /root/app/a.js
   */
  upload(local: string, path: string, options?: TransferOptions): Promise<void>;
  /**
   * The reverse of `upload`. Whatever the machine sends, nothing is written outside `local`, and no owner or setuid
   * bit is kept. Returns the devices, pipes and sockets that were left out.
   */
  download(path: string, local: string, options?: TransferOptions): Promise<{ skipped: string[] }>;
  /** A directory's contents as a tar stream. The machine writes it, so do not trust it. */
  readTree(path: string, options?: FileOptions): AsyncGenerator<Uint8Array>;
  /** Unpacks a tar stream into a directory, which is made if need be. */
  writeTree(path: string, tar: Exclude<Source, string>, options?: FileOptions): Promise<void>;
}

export function machineFiles(api: Api, machine: string): Files {
  const params = { machine };
  const at = (path: string, { signal, ...rest }: CallOptions = {}) => ({ params, query: { path, ...rest }, signal });
  // The tar library and the local file system are needed by transfers alone.
  const transfers = () => import("./local/transfer.ts");

  const files: Files = {
    read: (path, options) => api.download("readFile", at(path, options), collect),
    readText: async (path, options) => decodeText(await files.read(path, options)),
    stream: (path, options) => api.bytes("readFile", at(path, options)),
    write(path, content, { mode, user, signal } = {}) {
      const upload: Upload = typeof content === "string" ? encodeText(content) : content;
      return api.json("writeFile", { params, query: { path, user, mode: octal(mode) }, upload, signal });
    },
    stat: (path, options) => api.json("statFile", at(path, options)),
    list: (path, options) => api.list("listFiles", at(path, options)),
    mkdir: (path, { mode, user, signal } = {}) =>
      api.json("makeDirectory", { params, json: { path, user, mode: octal(mode) }, signal }),
    symlink: async (target, path, options) => (await transfers()).makeLink(files, { target, path }, options),
    move: (from, to, { user, signal } = {}) => api.json("moveFile", { params, json: { from, to, user }, signal }),
    remove: (path, options) => api.json("removeFile", at(path, options)),
    async *watch(path, options) {
      let watching = false;
      const call = () => {
        const first = at(path, options);
        return watching ? { ...first, query: { ...first.query, wake: false } } : first;
      };
      for await (const event of api.follow<FileEvent>("watchFiles", call, { isOver: () => false })) {
        yield event.type === "ready" && watching ? { ...event, type: "overflow" } : event;
        watching = true;
      }
    },
    upload: async (local, path, options) => (await transfers()).upload(files, { local, path }, options),
    async download(path, local, { follow = true, ...options } = {}) {
      const [{ download }, info] = await Promise.all([transfers(), files.stat(path, { ...options, follow })]);
      const route = info.type === "directory" ? "readTree" : "readFile";
      return download({ info, local, fetch: (consume) => api.download(route, at(path, options), consume) });
    },
    readTree: (path, options) => api.bytes("readTree", at(path, options)),
    writeTree: (path, upload, options) =>
      api.json("writeTree", { ...at(path, options), upload, mediaType: "application/x-tar" }),
  };
  return files;
}

function octal(mode: number | undefined): string | undefined {
  return mode?.toString(8).padStart(4, "0");
}
