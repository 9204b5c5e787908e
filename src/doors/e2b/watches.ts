// Watches on a directory: as a stream, and as a watcher that is polled, which Python's sync client uses.
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { z } from "zod";
import type { FileEvent } from "../../contract/api/files.ts";
import { BerthError } from "../../contract/errors.ts";
import type { ChangeManner } from "../../contract/guest/file-details.ts";
import { MiB } from "../../contract/units.ts";
import { type Call, type Method, streaming, unary } from "./connect.ts";
import { entryOf, Path, unlessMissing } from "./entries.ts";
import type { Entry } from "./entry.ts";
import { notInSandbox } from "./failures.ts";

const UNREAD_BYTES = 4 * MiB;
const ABANDONED_MS = 3600 * 1000;

const Watch = z.object({ path: Path, recursive: z.boolean().default(false), includeEntry: z.boolean().optional() });
const WatcherId = z.object({ watcherId: z.string() });

type Change = FileEvent & { how?: ChangeManner | undefined };

const eventsLost = (): BerthError =>
  new BerthError("conflict", "changes came faster than they were read, and some were lost", {
    hint: "list the directory, and watch it again",
  });

function typesOf({ type, how }: Change, before: Change | undefined): string[] {
  if (type === "removed") return [how === "movedAway" ? "RENAME" : "REMOVE"];
  if (type === "changed") return [how === "attributes" ? "CHMOD" : "WRITE"];
  // An upload appears whole, in one step. Programs wait for its write.
  return how === "movedHere" && before?.how !== "movedAway" ? ["CREATE", "WRITE"] : ["CREATE"];
}

/** Resolves once the watch is in place. */
async function watch(
  { files, user }: Entry,
  request: z.output<typeof Watch>,
  signal: AbortSignal,
): Promise<AsyncIterable<object>> {
  const root = await files.stat({ path: request.path, user, follow: true });
  if (root.type !== "directory") {
    throw new BerthError("invalid_argument", `${JSON.stringify(root.path)} is not a directory`, {
      hint: "watch the directory that holds it",
    });
  }
  const changes = await files.watch({ path: root.path, recursive: request.recursive, exact: true }, signal);
  return (async function* events() {
    let before: Change | undefined;
    for await (const change of changes) {
      if (change.type === "overflow") throw eventsLost();
      if (change.type === "ready") continue;
      const wanted = request.includeEntry && change.type !== "removed";
      const info = wanted && (await unlessMissing(files.stat({ path: change.path, follow: false })));
      const about = { name: posix.relative(root.path, change.path) || ".", ...(info && (await entryOf(files, info))) };
      for (const type of typesOf(change, before)) yield { ...about, type: `EVENT_TYPE_${type}` };
      before = change;
    }
  })();
}

interface Watcher {
  owner: string;
  unread: object[];
  unreadBytes: number;
  failure?: unknown;
  abandoned: NodeJS.Timeout;
  remove(): void;
}

/** A watcher holds a connection to its machine, so it lives in the server that made it, and ends with that. */
export function createWatchMethods(): Record<string, Method> {
  const watchers = new Map<string, Watcher>();
  const ownerOf = ({ id, caller }: Call): string => `${id} ${caller.keyId}`;

  function find(call: Call, watcherId: string): Watcher {
    const watcher = watchers.get(watcherId);
    if (watcher?.owner === ownerOf(call)) return watcher;
    throw notInSandbox(
      "there is no such watcher: it was stopped, or the server restarted",
      "watch the directory again",
    );
  }

  async function collect(watcher: Watcher, events: AsyncIterable<object>, pass: Disposable): Promise<void> {
    using _pass = pass;
    try {
      for await (const event of events) {
        watcher.unreadBytes += JSON.stringify(event).length;
        if (watcher.unreadBytes > UNREAD_BYTES) throw eventsLost();
        watcher.unread.push(event);
      }
    } catch (error) {
      watcher.failure = error;
    }
  }

  return {
    WatchDir: streaming(Watch, { keepalive: {} }, async function* watchDir(call, request) {
      const events = await watch(call, request, call.signal);
      yield { start: {} };
      for await (const event of events) yield { filesystem: event };
    }),

    CreateWatcher: unary(Watch, async (call, request) => {
      using held = new DisposableStack();
      const pass = held.use(call.holdOpen());
      const stop = new AbortController();
      const events = await watch(call, request, AbortSignal.any([stop.signal, pass.withdrawn]));
      const watcherId = randomUUID();
      const remove = (): void => {
        watchers.delete(watcherId);
        clearTimeout(abandoned);
        stop.abort();
      };
      const abandoned = setTimeout(remove, ABANDONED_MS).unref();
      const watcher = { owner: ownerOf(call), unread: [], unreadBytes: 0, abandoned, remove };
      watchers.set(watcherId, watcher);
      void collect(watcher, events, held.move());
      return { watcherId };
    }),

    GetWatcherEvents: unary(WatcherId, async (call, { watcherId }) => {
      const watcher = find(call, watcherId);
      if (watcher.failure && watcher.unread.length === 0) throw watcher.failure;
      watcher.abandoned.refresh();
      watcher.unreadBytes = 0;
      return { events: watcher.unread.splice(0) };
    }),

    RemoveWatcher: unary(WatcherId, async (call, { watcherId }) => {
      find(call, watcherId).remove();
      return {};
    }),
  };
}
