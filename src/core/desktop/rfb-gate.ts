// Reads the client's side of RFB (RFC 6143), and lets input through only from the driver.
// The VNC server must cut the stream where this does, so only whole messages of known kinds go on, and no extension
// that would change a message's length can be agreed.
import { BerthError } from "../../contract/errors.ts";
import { MiB } from "../../contract/units.ts";

const MAX_CLIPBOARD = MiB;

const ENCODINGS = new Set(
  [
    // Raw, CopyRect, RRE, Hextile, Tight, ZRLE and JPEG.
    [0, 1, 2, 5, 7, 16, 21],
    // The screen's size and name, the last rectangle, cursors, key codes, lamps, fences and continuous updates.
    [-223, -308, -307, -224, -239, -240, -314, 0x574d5664, -258, -261, -312, -313],
    // A clipboard in UTF-8.
    [0xc0a1e5ce | 0],
    // Levels of quality and of compression.
    Array.from({ length: 10 }, (_, level) => [level - 32, level - 256]).flat(),
  ].flat(),
);

function refused(what: string): BerthError {
  return new BerthError("invalid_argument", `this VNC client sent ${what}`, {
    hint: "use RFB 3.8 with no security type and no extensions, as noVNC does",
  });
}

interface Kind {
  /** Enough to tell its length. */
  head: number;
  rest?(head: Buffer): number;
  input?: true;
  /** What goes on in its place. */
  clean?(message: Buffer): Buffer;
}

const HANDSHAKE: Kind[] = [
  {
    head: 12,
    rest(head) {
      if (head.toString("latin1") !== "RFB 003.008\n") throw refused("another version than 3.8");
      return 0;
    },
  },
  {
    head: 1,
    rest([type]) {
      if (type !== 1) throw refused(`security type ${type}`);
      return 0;
    },
  },
  // Always shared, or a watcher could throw the driver out.
  { head: 1, clean: () => Buffer.of(1) },
];

function knownEncodings(message: Buffer): Buffer {
  const wanted = Array.from({ length: message.readUInt16BE(2) }, (_, i) => message.readInt32BE(4 + 4 * i));
  const kept = [...new Set(wanted)].filter((encoding) => ENCODINGS.has(encoding));
  const clean = Buffer.alloc(4 + 4 * kept.length);
  clean.writeUInt8(2);
  clean.writeUInt16BE(kept.length, 2);
  for (const [i, encoding] of kept.entries()) clean.writeInt32BE(encoding, 4 + 4 * i);
  return clean;
}

function atMost(length: number, most: number, what: string): number {
  if (length > most) throw refused(what);
  return length;
}

const [KEY, POINTER, KEY_WITH_CODE] = [4, 5, 255];

const MESSAGES = new Map<number | undefined, Kind>([
  // SetPixelFormat, SetEncodings, FramebufferUpdateRequest, EnableContinuousUpdates and Fence.
  [0, { head: 20 }],
  [2, { head: 4, rest: (head) => 4 * head.readUInt16BE(2), clean: knownEncodings }],
  [3, { head: 10 }],
  [150, { head: 10 }],
  [248, { head: 9, rest: (head) => atMost(head.readUInt8(8), 64, "a fence that is too long") }],
  [KEY, { head: 8, input: true }],
  [POINTER, { head: 6, input: true }],
  [KEY_WITH_CODE, { head: 12, rest: (head) => atMost(head.readUInt8(1), 0, "an unknown QEMU message"), input: true }],
  // ClientCutText, whose length is negative in its UTF-8 form, and SetDesktopSize.
  [
    6,
    { head: 8, rest: (head) => atMost(Math.abs(head.readInt32BE(4)), MAX_CLIPBOARD, "over 1M of text"), input: true },
  ],
  [251, { head: 8, rest: (head) => 16 * head.readUInt8(6), input: true }],
]);

export interface RfbGate {
  /** What of these bytes goes on. It throws at anything that it does not know. */
  pass(piece: Buffer, driving: boolean): Buffer;
}

/** Once control is lost, the next `pass`, of no bytes too, lets go of the keys and buttons that were held down. */
export function createRfbGate(): RfbGate {
  const handshake = [...HANDSHAKE];
  const releases = new Map<string, Buffer>();
  let waiting: Buffer[] = [];
  let [have, need] = [0, 1];

  function noteHeld(message: Buffer): void {
    const [type] = message;
    if (type !== KEY && type !== POINTER && type !== KEY_WITH_CODE) return;
    const released = Buffer.from(message).fill(0, 1, type === POINTER ? 2 : 4);
    const what = type === POINTER ? "buttons" : released.toString("hex");
    if (released.equals(message)) releases.delete(what);
    // More than a keyboard has would only use up memory.
    else if (releases.size < 256) releases.set(what, released);
  }

  return {
    pass(piece, driving) {
      const passed = driving ? [] : [...releases.values()];
      if (!driving) releases.clear();
      have += piece.length;
      if (piece.length > 0 && waiting.push(piece) % 1024 === 0) waiting = [Buffer.concat(waiting)];
      if (have < need) return Buffer.concat(passed);

      let rest = Buffer.concat(waiting);
      for (need = 1; rest.length > 0; need = 1) {
        const kind = handshake[0] ?? MESSAGES.get(rest[0]);
        if (!kind) throw refused(`a message of the unknown type ${rest[0]}`);
        need = kind.head + (rest.length < kind.head ? 0 : (kind.rest?.(rest.subarray(0, kind.head)) ?? 0));
        if (rest.length < need) break;
        const message = rest.subarray(0, need);
        rest = rest.subarray(need);
        handshake.shift();
        if (kind.input && !driving) continue;
        if (kind.input) noteHeld(message);
        passed.push(kind.clean?.(message) ?? message);
      }
      [waiting, have] = [[rest], rest.length];
      return Buffer.concat(passed);
    },
  };
}
