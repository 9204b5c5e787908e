export interface ClientHello {
  /** As sent. */
  serverName: string | undefined;
  /** ALPN. */
  protocols: string[];
  /** It carries an encrypted hello, real or decoy, which may name another server. */
  encrypted: boolean;
}

const [HANDSHAKE_RECORD, CLIENT_HELLO] = [22, 1];
const [SERVER_NAME, ALPN, ENCRYPTED_HELLO, ENCRYPTED_NAME] = [0, 16, 0xfe0d, 0xffce];
const MAX_HELLO_BYTES = 32 * 1024;
const MAX_RECORDS = 256;

/** Reads TLS's length-prefixed fields. Reading past the end throws a RangeError. */
function readerOf(bytes: Buffer) {
  let position = 0;
  function take(length: number): Buffer {
    if (position + length > bytes.length) throw new RangeError("field overruns its container");
    position += length;
    return bytes.subarray(position - length, position);
  }
  const number = (width: number) => take(width).readUIntBE(0, width);
  return { take, number, vector: (width: number) => take(number(width)), done: () => position === bytes.length };
}

/** Wherever a server might read a hello differently, such as one with two names, it counts as malformed. */
export function parseClientHello(bytes: Buffer): ClientHello | "incomplete" | "malformed" {
  let message = Buffer.alloc(0);
  // A hello may be split over any number of records.
  for (let offset = 0, records = 0; records < MAX_RECORDS; records++) {
    if (bytes.length < offset + 5) return "incomplete";
    const length = bytes.readUInt16BE(offset + 3);
    if (bytes[offset] !== HANDSHAKE_RECORD || length === 0 || length > 16_384) return "malformed";
    if (bytes.length < offset + 5 + length) return "incomplete";
    message = Buffer.concat([message, bytes.subarray(offset + 5, offset + 5 + length)]);
    offset += 5 + length;
    if (message.length < 4) continue;
    const size = message.readUIntBE(1, 3);
    if (message[0] !== CLIENT_HELLO || size > MAX_HELLO_BYTES || message.length > 4 + size) return "malformed";
    if (message.length < 4 + size) continue;
    try {
      return readHello(message.subarray(4));
    } catch (error) {
      if (error instanceof RangeError) return "malformed";
      throw error;
    }
  }
  return "malformed";
}

function readHello(body: Buffer): ClientHello | "malformed" {
  const hello = readerOf(body);
  // The version and random bytes, then the session, the cipher suites and the compression methods.
  hello.take(34);
  for (const width of [1, 2, 1]) hello.vector(width);
  const list = readerOf(hello.done() ? Buffer.alloc(0) : hello.vector(2));
  if (!hello.done()) return "malformed";

  const extensions = new Map<number, Buffer>();
  while (!list.done()) {
    const type = list.number(2);
    if (extensions.has(type)) return "malformed";
    extensions.set(type, list.vector(2));
  }

  let serverName: string | undefined;
  const named = extensions.get(SERVER_NAME);
  if (named) {
    const outer = readerOf(named);
    const names = readerOf(outer.vector(2));
    if (names.number(1) !== 0) return "malformed";
    serverName = names.vector(2).toString("latin1");
    if (!names.done() || !outer.done()) return "malformed";
  }

  const protocols: string[] = [];
  const offered = extensions.get(ALPN);
  const offers = readerOf(offered ? readerOf(offered).vector(2) : Buffer.alloc(0));
  while (!offers.done()) protocols.push(offers.vector(1).toString("latin1"));
  return { serverName, protocols, encrypted: extensions.has(ENCRYPTED_HELLO) || extensions.has(ENCRYPTED_NAME) };
}
