/** Bytes, or a size such as `"512M"` or `"2G"`. Every unit is a power of 1024. */
export type Size = number | string;

/** Seconds, or a duration such as `"90s"`, `"10m"`, `"1h30m"` or `"7d"`. */
export type Duration = number | string;

/** An RFC 3339 time in UTC. */
export type Timestamp = string;

export type Labels = Record<string, string>;

/** Labels that must all be present: `{ team: "web" }`, or `["team=web", "owner"]`, where a bare key matches any value. */
export type LabelFilter = Labels | readonly string[];

/** Bytes that arrive over time. Node's and the web's readable streams both qualify. */
export type ByteStream = AsyncIterable<Uint8Array>;

/** Text is sent as UTF-8. */
export type Content = string | Uint8Array | ByteStream;

export interface CallOptions {
  /** Stops waiting, and rejects with the signal's reason. What the server has already begun goes on. */
  signal?: AbortSignal;
}

/** A list that fetches pages as it is read. */
export interface Listing<Item> extends AsyncIterableIterator<Item> {
  /** Reads the rest. */
  toArray(): Promise<Item[]>;
}

/** A list that comes in one answer. It is read as any other is, or awaited as an array. */
export interface ShortList<Item> extends Promise<Item[]>, AsyncIterable<Item> {
  toArray(): Promise<Item[]>;
}

/**
 * A two-way byte stream with half-close. It is a `Duplex` of `node:stream`, which is not named here so that the SDK's
 * types need none of Node's.
 */
export interface Connection extends AsyncIterable<Uint8Array> {
  write(data: Uint8Array | string): boolean;
  end(data?: Uint8Array | string): unknown;
  destroy(): unknown;
  on(event: "data", listener: (data: Uint8Array) => void): this;
  on(event: "error", listener: (error: Error) => void): this;
  on(event: "drain" | "end" | "close", listener: () => void): this;
}
