import type { ByteStream, Connection } from "../types/values.ts";

export interface TransportRequest {
  method: string;
  /** From `/v1` on, with its query string. */
  path: string;
  headers: Record<string, string>;
  /** A stream must not be read before a connection is made, so that a refused request can be sent again. */
  body?: Uint8Array | ByteStream;
  signal?: AbortSignal;
}

export interface TransportResponse {
  status: number;
  header(name: string): string | undefined;
  /** Throws if it is cut short. Leaving it early closes the connection. */
  body: ByteStream;
  /** After a 101, the connection itself. */
  socket?: Connection;
}

/**
 * Carries one request, with no retries. A network failure is a `ConnectionError`; an abort rejects with the
 * signal's reason, and a failure of the request's own body with that body's error.
 */
export interface Transport {
  send(request: TransportRequest): Promise<TransportResponse>;
  /** Closes every connection. */
  close(): void;
}
