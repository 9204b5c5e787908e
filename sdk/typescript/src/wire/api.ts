import { BerthError, ConnectionError } from "../errors.ts";
import type { ByteStream, Connection, Listing } from "../types/values.ts";
import { backoff, type RetryOptions } from "./backoff.ts";
import { collect, decodeText, encodeText, splitLines } from "./bytes.ts";
import { errorFromProblem, errorFromResponse, type Problem, parseJson } from "./problem.ts";
import type { RouteName } from "./routes.ts";
import { type Query, targetOf } from "./target.ts";
import type { Transport } from "./transport.ts";

/** A function opens its stream afresh for each try. A plain stream is retried only while it is unread. */
export type Upload = Uint8Array | ByteStream | (() => ByteStream);

export interface Call {
  params?: Record<string, string>;
  query?: Query;
  json?: object;
  upload?: Upload;
  mediaType?: string;
  signal?: AbortSignal;
}

export interface FollowOptions {
  /** Asked when a connection ends. `closed` tells whether the server ended it in good order. */
  isOver(closed: boolean): boolean;
}

export interface Api {
  /** The server's URL, or the path of its socket. */
  address: string;
  json<Value>(route: RouteName, call?: Call): Promise<Value>;
  /** Hands the answer's bytes to `consume`, from the start again if the connection drops. */
  download<Value>(route: RouteName, call: Call, consume: (body: ByteStream) => Promise<Value>): Promise<Value>;
  /** Retried until it opens. After that a dropped connection is an error. */
  bytes(route: RouteName, call: Call): AsyncGenerator<Uint8Array>;
  lines<Item>(route: RouteName, call: Call): AsyncGenerator<Item>;
  /** Lines across dropped connections: `call` is asked each time where to go on from. */
  follow<Item>(route: RouteName, call: () => Call, options: FollowOptions): AsyncGenerator<Item>;
  /** One try at switching a connection to `protocol`. */
  upgrade(route: RouteName, call: Call, protocol: string): Promise<Connection>;
  list<Item, Shown = Item>(route: RouteName, call?: Call, show?: (item: Item) => Shown): Listing<Shown>;
}

const PAGE_ITEMS = 500;
/** A transfer starts over each time, so one that keeps breaking is given up sooner than an outage is. */
const TRANSFER_TRIES = 5;
/** A stream that stayed open this long was healthy, though it had nothing to say. */
const HEALTHY_MS = 1000;

export function createApi(options: {
  transport: Transport;
  /** The server's address, for messages. */
  address: string;
  headers: Record<string, string>;
  retry?: RetryOptions;
}): Api {
  const { transport, address } = options;
  let reached = false;
  const patience = (signal?: AbortSignal) => backoff({ ...options.retry, reached: () => reached, signal });

  /** Returns a function that makes one try. All of its tries share one Idempotency-Key. */
  function prepare(route: RouteName, call: Call): () => Promise<ByteStream> {
    const { method, path } = targetOf(route, call.params, call.query);
    const json = call.json && encodeText(JSON.stringify(call.json));
    const headers = { ...options.headers };
    if (method === "POST") headers["idempotency-key"] = crypto.randomUUID();
    if (json) headers["content-type"] = "application/json";
    if (call.upload) headers["content-type"] = call.mediaType ?? "application/octet-stream";

    return async () => {
      const body = json ?? (typeof call.upload === "function" ? call.upload() : call.upload);
      const response = await transport.send({ method, path, headers, body, signal: call.signal }).catch((error) => {
        reached ||= wasDropped(error);
        throw error;
      });
      reached = true;
      const { status } = response;
      if (status >= 200 && status < 300) return response.body;
      const text = decodeText(await collect(response.body));
      throw errorFromResponse({ from: address, status, body: text, retryAfter: response.header("retry-after") });
    };
  }

  async function request<Value>(
    route: RouteName,
    call: Call,
    consume: (body: ByteStream) => Promise<Value>,
    maxDrops = typeof call.upload === "function" ? TRANSFER_TRIES : Number.POSITIVE_INFINITY,
  ): Promise<Value> {
    const once = call.upload && Symbol.asyncIterator in call.upload ? readOnce(call.upload) : undefined;
    const attempt = prepare(route, once ? { ...call, upload: once } : call);
    const retry = patience(call.signal);
    for (let drops = 0, mayHaveActed = false; ; ) {
      try {
        return await consume(await attempt());
      } catch (error) {
        // The try whose answer was lost did the deleting.
        if (mayHaveActed && isMissing(error) && targetOf(route, call.params).method === "DELETE")
          return undefined as Value;
        if (wasDropped(error)) drops++;
        mayHaveActed ||= wasDropped(error) || wasCutOff(error);
        if (once?.started || drops >= maxDrops) throw error;
        await retry.after(error);
      }
    }
  }

  async function readJson<Value>(body: ByteStream): Promise<Value> {
    const text = decodeText(await collect(body));
    return text === "" ? (undefined as Value) : parseJson<Value>(text, address);
  }

  async function* readLines<Item>(body: ByteStream): AsyncGenerator<Item> {
    for await (const line of splitLines(body)) {
      if (line === "") continue;
      const item = parseJson<{ error?: Problem }>(line, address);
      if (item.error) throw errorFromProblem(item.error);
      yield item as Item;
    }
  }

  async function* bytes(route: RouteName, call: Call): AsyncGenerator<Uint8Array> {
    yield* await request(route, call, async (body) => body);
  }

  async function* follow<Item>(route: RouteName, next: () => Call, stream: FollowOptions) {
    const retry = patience(next().signal);
    for (;;) {
      const call = next();
      let openedAt = Number.POSITIVE_INFINITY;
      try {
        const body = await prepare(route, call)();
        openedAt = Date.now();
        yield* readLines<Item>(body);
        if (stream.isOver(true)) return;
        const hint = "check the server with `sudo berth doctor`";
        throw new ConnectionError(`${address} closed a stream before its end`, { hint, connected: true });
      } catch (error) {
        if (stream.isOver(false)) return;
        const movedOn = JSON.stringify(next().query) !== JSON.stringify(call.query);
        if (movedOn || Date.now() - openedAt > HEALTHY_MS) retry.reset();
        await retry.after(error);
      }
    }
  }

  async function* pages<Item, Shown>(route: RouteName, call: Call, show: (item: Item) => Shown) {
    let cursor: string | undefined;
    do {
      const query = { ...call.query, limit: PAGE_ITEMS, cursor };
      const page = await request(route, { ...call, query }, readJson<{ items: Item[]; nextCursor: string | null }>);
      for (const item of page.items) yield show(item);
      cursor = page.nextCursor ?? undefined;
    } while (cursor !== undefined);
  }

  return {
    address,
    json: <Value>(route: RouteName, call: Call = {}) => request(route, call, readJson<Value>),
    download: (route, call, consume) => request(route, call, consume, TRANSFER_TRIES),
    bytes,
    lines: (route, call) => readLines(bytes(route, call)),
    follow,
    async upgrade(route, { params, query, signal }, protocol) {
      const headers = { ...options.headers, connection: "Upgrade", upgrade: protocol };
      const { status, socket, body } = await transport.send({ ...targetOf(route, params, query), headers, signal });
      if (socket) return socket;
      throw errorFromResponse({ from: address, status, body: decodeText(await collect(body)) });
    },
    list: (route, call = {}, show = (item) => item as never) => listing(pages(route, call, show)),
  };
}

export function listing<Item>(items: AsyncGenerator<Item>): Listing<Item> {
  return Object.assign(items, {
    async toArray() {
      const all: Item[] = [];
      for await (const item of items) all.push(item);
      return all;
    },
  });
}

function readOnce(stream: ByteStream): ByteStream & { started: boolean } {
  return {
    started: false,
    [Symbol.asyncIterator]() {
      this.started = true;
      return stream[Symbol.asyncIterator]();
    },
  };
}

const wasDropped = (error: unknown) => error instanceof ConnectionError && error.connected;

/** The server answers so if it loses a machine's agent, which may have done the work first. */
const wasCutOff = (error: unknown) => error instanceof BerthError && error.code === "unavailable";

const isMissing = (error: unknown) => error instanceof BerthError && error.status === 404;
