// Carries messages between servers over LISTEN and NOTIFY.
import type { Session } from "./session.ts";

const EVERYONE = "berth_servers";
/** A notification holds less than 8000 bytes. */
const PIECE = 7800;

const channelOf = (serverId: string | null): string => (serverId === null ? EVERYONE : `berth_${serverId}`);

export interface Post<Letter> {
  /** To one server, or to all the others. Letters arrive in the order sent, whoever they are for. */
  send(to: string | null, letter: Letter): void;
}

export async function openPost<Letter>(
  session: Session,
  id: string,
  receive: (from: string, letter: Letter) => void,
): Promise<Post<Letter>> {
  let outbox: { to: string | null; letters: Letter[] }[] = [];
  let sending = false;
  let pieces: string[] = [];

  /** All that gathered during the last statement goes in the next, so a busy server sends no more of them. */
  async function drain(): Promise<void> {
    sending = true;
    while (outbox.length > 0) {
      const [channels, payloads]: [string[], string[]] = [[], []];
      for (const { to, letters } of outbox) {
        const text = Buffer.from(JSON.stringify(letters)).toString("base64");
        for (let at = 0; at < text.length; at += PIECE) {
          channels.push(channelOf(to));
          // Numbered, as PostgreSQL drops a transaction's repeats.
          payloads.push(
            [id, payloads.length, at + PIECE < text.length ? "+" : ".", text.slice(at, at + PIECE)].join(" "),
          );
        }
      }
      outbox = [];
      await session.query("select pg_notify(c, p) from unnest($1::text[], $2::text[]) as each (c, p)", [
        channels,
        payloads,
      ]);
    }
    sending = false;
  }

  // One statement's notifications arrive together and in order.
  session.onNotification((payload) => {
    const [from = "", , more, piece = ""] = payload.split(" ");
    if (from === id) return;
    pieces.push(piece);
    if (more === "+") return;
    const text = Buffer.from(pieces.join(""), "base64").toString();
    pieces = [];
    for (const letter of JSON.parse(text) as Letter[]) receive(from, letter);
  });
  await session.query(`listen ${EVERYONE}`);
  await session.query(`listen ${channelOf(id)}`);

  return {
    send(to, letter) {
      const last = outbox.at(-1);
      if (last?.to === to) last.letters.push(letter);
      else outbox.push({ to, letters: [letter] });
      if (!sending) void drain();
    },
  };
}
