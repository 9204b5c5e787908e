// Ties each route of the contract to the function that answers it. The types come from the route's schemas.
import type { z } from "zod";
import type { Bytes, Lines, Route, Routes } from "../../contract/api/route.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import type { ByteStream } from "../../host/interface/guest.ts";

type ParameterNames<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | ParameterNames<Rest> : never;
type Parsed<Schema> = Schema extends Bytes ? ByteStream : Schema extends z.ZodType ? z.output<Schema> : undefined;
type Answer<R> = R extends { response: infer Schema }
  ? Schema extends Lines<infer Item>
    ? AsyncIterable<z.output<Item>>
    : Parsed<Schema>
  : void;

export interface Call<R extends Route = Route> {
  core: Core;
  caller: Caller;
  params: Record<ParameterNames<R["path"]>, string>;
  query: Parsed<R["query"]>;
  body: Parsed<R["body"]>;
  /** Fires when the client goes away. */
  signal: AbortSignal;
}

export interface Endpoint {
  route: Route;
  answer(call: Record<keyof Call, unknown>): Promise<unknown>;
}

export function implement<Group extends Routes>(
  routes: Group,
  answers: { [Name in keyof Group]: (call: Call<Group[Name]>) => Promise<Answer<Group[Name]>> },
): Endpoint[] {
  return Object.entries(routes).map(([name, route]) => ({ route, answer: answers[name] as Endpoint["answer"] }));
}
