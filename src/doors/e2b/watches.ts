// Watches on a directory: as a stream, and as a watcher that is polled, which Python's sync client uses.

import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { z } from "zod";
import type { FileEvent } from "../../contract/api/files.ts";
import { BerthError } from "../../contract/errors.ts";
import type { ChangeManner } from "../../contract/guest/file-details.ts";
import { MiB } from "../../contract/units.ts";
import type { Core } from "../../core/core.ts";
import { topic } from "../../core/servers/peers.ts";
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

interface Errand {
  watcherId: string;
  owner: string;
  remove: boolean;
}
type Report = { events: object[] } | { failure: Pick<BerthError, "code" | "message" | "hint"> };

const WATCHER = topic<Errand, Report | undefined>("e2b-watcher");

/** A watcher holds a connection to its machine, so it lives in the server that made it. The others ask that one. */
export function createWatchMethods({ peers }: Core): Record<string, Method> {
  const watchers = new Map<string, Watcher>();
  const ownerOf = ({ id, caller }: Call): string => `${id} ${caller.keyId}`;

  function serve({ watcherId, owner, remove }: Errand): object[] | undefined {
    const watcher = watchers.get(watcherId);
    if (watcher?.owner !== owner) return undefined;
    if (remove) {
      watcher.remove();
      return [];
    }
    if (watcher.failure && watcher.unread.length === 0) throw watcher.failure;
    watcher.abandoned.refresh();
    watcher.unreadBytes = 0;
    return watcher.unread.splice(0);
  }

  peers.on(WATCHER, (errand) => {
    try {
      const events = serve(errand);
      return events && { events };
    } catch (error) {
      if (!(error instanceof BerthError)) throw error;
      return { failure: { code: error.code, message: error.message, hint: error.hint } };
    }
  });

  async function send(call: Call, watcherId: string, remove: boolean): Promise<object[]> {
    const errand = { watcherId, owner: ownerOf(call), remove };
    const events = serve(errand);
    if (events) return events;
    const [report] = z.uuid().safeParse(watcherId).success ? await peers.ask(WATCHER, errand) : [];
    if (report && "events" in report) return report.events;
    if (report) throw new BerthError(report.failure.code, report.failure.message, { hint: report.failure.hint });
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

    GetWatcherEvents: unary(WatcherId, async (call, { watcherId }) => ({ events: await send(call, watcherId, false) })),

    RemoveWatcher: unary(WatcherId, async (call, { watcherId }) => {
      await send(call, watcherId, true);
      return {};
    }),
  };
}
