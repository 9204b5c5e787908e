// Connections over a line that has none: a pair of pipes, or a virtual serial port. Either end may die in the middle of
// a frame, and a copy of a machine wakes in the middle of its parent's connection, so marks are set into the bytes.

/** No UTF-8 text has this byte. */
const ESCAPE = 0xc1;
const [LITERAL, OPEN, CLOSED] = [0, 1, 2];
export const TOKEN_LENGTH = 16;

/** The host opens a connection with a new token, of ASCII letters and digits. The agent answers with the same. */
export const openMark = (token: string): Uint8Array => Buffer.concat([Buffer.of(ESCAPE, OPEN), Buffer.from(token)]);

/** The agent has no connection: it has just started, or has hung up. */
export const CLOSED_MARK: Uint8Array = Buffer.of(ESCAPE, CLOSED);

export function escapeData(data: Uint8Array): Uint8Array {
  if (!data.includes(ESCAPE)) return data;
  const escaped = Buffer.allocUnsafe(data.length * 2);
  let [from, length] = [0, 0];
  while (from < data.length) {
    const to = data.indexOf(ESCAPE, from) + 1 || data.length;
    escaped.set(data.subarray(from, to), length);
    length += to - from;
    if (data[to - 1] === ESCAPE) escaped[length++] = LITERAL;
    from = to;
  }
  return escaped.subarray(0, length);
}

/** Returns what to feed the line's bytes to. It overwrites them. It can start anywhere, and a mark always gets through. */
export function readLine(on: {
  data(data: Uint8Array): void;
  open(token: string): void;
  closed(): void;
}): (piece: Uint8Array) => void {
  let escaped = false;
  let token: string | undefined;

  return (piece) => {
    // The data so far is gathered at `start`, in place.
    let [start, end] = [0, 0];
    const deliver = (): void => {
      if (end > start) on.data(piece.subarray(start, end));
      start = end;
    };
    for (let at = 0; at < piece.length; ) {
      const byte = piece[at] ?? 0;
      if (byte !== ESCAPE && !escaped && token === undefined) {
        const found = piece.indexOf(ESCAPE, at);
        const to = found < 0 ? piece.length : found;
        if (end < at) piece.copyWithin(end, at, to);
        end += to - at;
        at = to;
        continue;
      }
      at++;
      if (byte === ESCAPE) token = undefined;
      else if (token !== undefined) token += String.fromCharCode(byte);
      else if (byte === LITERAL) piece[end++] = ESCAPE;
      else if (byte === OPEN) token = "";
      else if (byte === CLOSED) {
        deliver();
        on.closed();
      }
      escaped = byte === ESCAPE;
      if (token?.length !== TOKEN_LENGTH) continue;
      deliver();
      on.open(token);
      token = undefined;
    }
    deliver();
  };
}
