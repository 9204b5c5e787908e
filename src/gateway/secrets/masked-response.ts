import { pipeline, type Readable, Transform } from "node:stream";
import * as zlib from "node:zlib";
import { closeFollows } from "../faults.ts";
import { type Fields, type Response, valuesOf, without } from "../http/messages.ts";
import { Refusal } from "../refusals.ts";
import { maskedFrames } from "./masked-frames.ts";
import { createMasker, maskWhole, type Needle } from "./masker.ts";

const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH, BROTLI_PARAM_QUALITY, ZSTD_e_flush } = zlib.constants;
// The bytes travel only to the machine next door, so encoders are set for speed, and flush at each chunk.
const FAST = { flush: Z_SYNC_FLUSH, level: 1 };
const FAST_BROTLI = { flush: BROTLI_OPERATION_FLUSH, params: { [BROTLI_PARAM_QUALITY]: 0 } };
const gzip = (): Transform[] => [zlib.createGunzip(), zlib.createGzip(FAST)];

/** A decoder and an encoder for each content coding. */
const CODINGS = new Map<string, () => Transform[]>([
  // Object stores send whatever label a file was uploaded with, and clients take these to mean no coding.
  ...["identity", "none", "utf-8", "utf8", "binary", "aws-chunked"].map((label) => [label, () => []] as const),
  ["gzip", gzip],
  ["x-gzip", gzip],
  ["deflate", () => [zlib.createInflate(), zlib.createDeflate(FAST)]],
  ["br", () => [zlib.createBrotliDecompress(), zlib.createBrotliCompress(FAST_BROTLI)]],
  ["zstd", () => [zlib.createZstdDecompress(), zlib.createZstdCompress({ flush: ZSTD_e_flush })]],
]);

/** Formats that state the lengths of their own parts, which a longer or shorter mask would break. */
const SELF_FRAMED = /^application\/(grpc|connect\+|x-git-|(x-)?protobuf|vnd\.amazon\.eventstream|octet-stream)/i;
const SMALL_BODY = { bytes: 64 * 1024, waitMs: 50 };
const PAUSE_MS = 100;

/** Leaves out of a request what would make its response unreadable to the masker. */
export function keepResponseReadable(headers: Fields): Fields {
  const isKnown = (offer: string) => CODINGS.has(offer.replace(/;.*/, "").trim().toLowerCase());
  return without(headers, "sec-websocket-extensions").map(([name, value]) =>
    name.toLowerCase() === "accept-encoding"
      ? [name, value.split(",").filter(isKnown).join(",").trim() || "identity"]
      : [name, value],
  );
}

function maskedBytes(needles: readonly Needle[], keepLength: boolean): Transform {
  const masker = createMasker(needles, keepLength);
  let pause: NodeJS.Timeout | undefined;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      clearTimeout(pause);
      this.push(masker.push(chunk));
      // A message may happen to end as a secret begins, and its receiver may be the one to speak next.
      if (masker.isHolding()) pause = setTimeout(() => this.destroyed || this.push(masker.release()), PAUSE_MS);
      done();
    },
    flush(done) {
      clearTimeout(pause);
      done(null, masker.end());
    },
  });
}

/** A body's bytes, left in its stream, if they all come at once. */
function peekWhole(stream: Readable, length: number): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => settle(undefined), SMALL_BODY.waitMs);
    function settle(whole: Buffer | undefined): void {
      clearTimeout(timer);
      stream.off("readable", look);
      resolve(whole);
    }
    function look(): void {
      const whole: Buffer | null = stream.read(length);
      if (!whole) return;
      stream.unshift(whole);
      settle(whole.length === length ? whole : undefined);
    }
    stream.on("readable", look);
  });
}

/** Hides every secret that a response echoes: in its status line, headers, body and trailers, or its WebSocket. */
export async function maskResponse(response: Response, needles: readonly Needle[]): Promise<Response> {
  const maskText = (text: string) => maskWhole(Buffer.from(text, "latin1"), needles).toString("latin1");
  const maskFields = (fields: Fields): Fields =>
    fields.map(([name, value]) => [maskText(name), name.toLowerCase() === "content-length" ? value : maskText(value)]);
  const { body, switched, statusText } = response;
  let headers = maskFields(response.headers);
  const masked = { ...response, headers, statusText: statusText && maskText(statusText) };
  const field = (name: string) => valuesOf(response.headers, name).join(",").trim().toLowerCase();

  if (switched) {
    const filter = field("upgrade") === "websocket" ? maskedFrames(needles) : maskedBytes(needles, true);
    return { ...masked, switched: { ...switched, filter } };
  }
  if (!body) return masked;

  const length = field("content-length") === "" ? undefined : Number(field("content-length"));
  const coding = CODINGS.get((length !== 0 && field("content-encoding")) || "identity");
  if (!coding) {
    throw new Refusal(
      502,
      "its response is encoded in a way that cannot be checked for secrets",
      "ask for gzip or none",
    );
  }
  const [decoder, encoder] = coding();
  let keepLength = SELF_FRAMED.test(field("content-type")) || response.status === 206;
  if (decoder) headers = without(headers, "content-length");
  else if (length && !keepLength) {
    // The length goes out before the body. Unless the whole is at hand, the mask must fit it.
    const whole = length <= SMALL_BODY.bytes ? await peekWhole(body.stream, length) : undefined;
    const shown = whole ? maskWhole(whole, needles).length : length;
    if (shown !== length) headers = [...without(headers, "content-length"), ["Content-Length", String(shown)]];
    keepLength = !whole;
  }

  const masker = maskedBytes(needles, keepLength);
  // A failure anywhere destroys the last stream, and whoever reads that one hears of it.
  pipeline(
    [body.stream, decoder, masker, encoder].filter((stage) => stage !== undefined),
    closeFollows,
  );
  const trailers = () => {
    const fields = body.trailers();
    return fields && maskFields(fields);
  };
  return { ...masked, headers, body: { stream: encoder ?? masker, trailers } };
}
