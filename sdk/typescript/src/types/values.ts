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
