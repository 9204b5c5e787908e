import type { z } from "zod";

/** Bytes, streamed both ways with no limit on size. */
export interface Bytes {
  stream: "bytes";
  mediaType: string;
}

/** One JSON value a line. An empty line is a keep-alive; a line `{ "error": Problem }` ends a stream that failed. */
export interface Lines<Item extends z.ZodType = z.ZodType> {
  stream: "lines";
  item: Item;
}

export function bytes(mediaType = "application/octet-stream"): Bytes {
  return { stream: "bytes", mediaType };
}

export function lines<Item extends z.ZodType>(item: Item): Lines<Item> {
  return { stream: "lines", item };
}

/** One operation of the REST API. The server's routing, its input checks and the OpenAPI document all come from this. */
export interface Route {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With `{parameters}`. */
  path: string;
  summary: string;
  query?: z.ZodObject;
  body?: z.ZodType | Bytes;
  /** Without one, the answer is 204. */
  response?: z.ZodType | Bytes | Lines;
  status?: 201;
  /** The protocol that the connection switches to, with a 101. A door of its own takes such a request. */
  upgrade?: string;
  /** A repeat under one Idempotency-Key finds what the first try started, so its answer need not be stored. */
  rejoins?: true;
}

export type Routes = Record<string, Route>;
