// Each turn and each role is a row that lists the servers that want it. The first has it.
// Rows, and not an advisory lock each, because a waiting lock would block the session, and their table is small and fixed.
import { hash } from "node:crypto";
import { topic } from "../peers.ts";
import type { Messages } from "./messages.ts";
import type { Session } from "./session.ts";

/** Says only that a look is worth while, so one that comes late does no harm. */
export const MOVED_UP = topic<null>("moved-up");

export interface Queues {
  /** True if this server is first. It must not be in that queue already. */
  join(key: string): Promise<boolean>;
  /** A later `join` of this server's comes after it, awaited or not. */
  leave(key: string): Promise<void>;
  /** The servers in each queue that has any. */
  read(keys: string[]): Promise<Map<string, string[]>>;
  /** Puts another server first, if the queue is still as it was read. */
  giveWay(key: string, queue: string[], to: string): Promise<void>;
}

/** Keys can hold a user's text, of any length. */
const rowKey = (key: string): string => (/^[\w:/.-]{1,120}$/.test(key) ? key : `#${hash("sha256", key)}`);
const textOf = (queue: string[]): string => queue.map((id) => `${id} `).join("");
const idsIn = (queue: string): string[] => queue.split(" ").filter(Boolean);

export function openQueues(session: Session, id: string, messages: Messages): Queues {
  const me = textOf([id]);
  function tellFirst([row]: { queue: string }[]): void {
    const [first] = idsIn(row?.queue ?? "");
    if (first) messages.tellOne(first, MOVED_UP, null);
  }

  return {
    async join(key) {
      const [row] = await session.query<{ queue: string }>(
        `insert into turns (key, queue) values ($1, $2)
         on conflict (key) do update set queue = turns.queue || $2 returning queue`,
        [rowKey(key), me],
      );
      return row?.queue === me;
    },
    async leave(key) {
      const left = session.query<{ queue: string }>(
        `with alone as (delete from turns where key = $1 and queue = $2 returning key)
         update turns set queue = replace(queue, $2, '') where key = $1 and not exists (select from alone) returning queue`,
        [rowKey(key), me],
      );
      tellFirst(await left);
    },
    async read(keys) {
      const byRowKey = new Map(keys.map((key) => [rowKey(key), key]));
      const rows = await session.query<{ key: string; queue: string }>(
        "select key, queue from turns where key = any ($1) and queue <> ''",
        [[...byRowKey.keys()]],
      );
      return new Map(rows.map(({ key, queue }) => [byRowKey.get(key) ?? key, idsIn(queue)]));
    },
    async giveWay(key, queue, to) {
      const changed = textOf([to, ...queue.filter((each) => each !== to)]);
      const update = "update turns set queue = $3 where key = $1 and queue = $2 returning queue";
      tellFirst(await session.query(update, [rowKey(key), textOf(queue), changed]));
    },
  };
}

export async function dropFromQueues(session: Session, serverId: string): Promise<void> {
  await session.query("update turns set queue = replace(queue, $1, '') where strpos(queue, $1) > 0", [
    textOf([serverId]),
  ]);
  await session.query("delete from turns where queue = ''");
}
