// The ways in which a method can cross, and the types that hold a table of them to an interface.
import type { Duplex } from "node:stream";
import { z } from "zod";
import type { ByteStream, GuestSockets } from "../../interface/guest.ts";

interface Checked<Kind, T> {
  kind: Kind;
  /** What the server believes of the answer, or of each item. */
  schema: z.ZodType<T>;
  /** And of the arguments of its callbacks. Without this, it may have none. */
  reports?: z.ZodType<unknown[]> | undefined;
}
type Reporting = Pick<Checked<never, never>, "reports">;
interface Nested<Kind, T> {
  kind: Kind;
  table: T;
}

export type Way =
  | Checked<"constant" | "read" | "change" | "take" | "stream" | "opened", unknown>
  | Nested<"view" | "handle", object>
  | { kind: "socket" | "listener" | "news" };

/** Not a method. It is sent once, in the greeting or with its handle. */
export const constant = <T>(schema: z.ZodType<T>): Checked<"constant", T> => ({ kind: "constant", schema });

/** It changes nothing, so after any break it is simply asked again. */
export const read = <T>(schema: z.ZodType<T>): Checked<"read", T> => ({ kind: "read", schema });

/** It is done at most once. After a break, the host gives the answer that it kept. */
export function change(): Checked<"change", void>;
export function change<T>(schema: z.ZodType<T>, options?: Reporting): Checked<"change", T>;
export function change(schema: z.ZodType = z.unknown(), options?: Reporting): Checked<"change", unknown> {
  return { kind: "change", schema, ...options };
}

/** A change that hands something over. An answer that was lost goes to the next call with the same arguments. */
export const take = <T>(schema: z.ZodType<T>): Checked<"take", T> => ({ kind: "take", schema });

/** It returns an async iterable. Nothing is sent until that is read. */
export const stream = <T>(schema: z.ZodType<T>): Checked<"stream", T> => ({ kind: "stream", schema });

/** It resolves to an async iterable. */
export const opened = <T>(schema: z.ZodType<T>): Checked<"opened", T> => ({ kind: "opened", schema });

/** It resolves to an object with methods, which the host can find again from the same arguments. Nothing is held. */
export const view = <T extends object>(table: T): Nested<"view", T> => ({ kind: "view", table });

/** It resolves to an object with methods, which the host holds until it is disposed of or the connection ends. */
export const handle = <T extends object>(table: T): Nested<"handle", T> => ({ kind: "handle", table });

export const socket = { kind: "socket" } as const;
export const listener = { kind: "listener" } as const;
/** It registers a listener for what a host tells its steward. Each such method has code at both ends. */
export const news = { kind: "news" } as const;

type Atom = string | number | boolean | null | undefined | Uint8Array;
type Callable = (...args: never[]) => unknown;

/** Includes `false` if anything in `T` is neither data nor `Also`. */
type IsData<T, Also = never> = unknown extends T
  ? true
  : T extends Atom | Also
    ? true
    : T extends Callable
      ? false
      : T extends readonly (infer Item)[]
        ? IsData<Item, Also>
        : T extends object
          ? IsData<T[keyof T], Also>
          : IsVoid<T>;
// biome-ignore lint/suspicious/noConfusingVoidType: it is the result of a method that returns nothing.
type IsVoid<T> = T extends void ? true : false;

/** Any function may stand where one that returns void is wanted, so the result is spelt as a union. */
// biome-ignore lint/suspicious/noConfusingVoidType: as above.
type Callback = (...args: never[]) => void | undefined;

type Cannot<Why> = { "this cannot cross to a remote host": Why };
type IfData<T, Then> = false extends IsData<T> ? Cannot<"its result is not plain data"> : Then;

type WayOfResult<R> = [R] extends [Duplex]
  ? typeof socket
  : [R] extends [AsyncIterable<infer Item>]
    ? IfData<Item, Checked<"opened", Item>>
    : [R] extends [AsyncDisposable]
      ? Nested<"handle", Table<R>>
      : false extends IsData<R>
        ? Nested<"view", Table<R>>
        : Checked<"read" | "change" | "take", R>;

type WayOfMethod<Args extends unknown[], R> =
  false extends IsData<Args[number], AbortSignal | ByteStream | Callback>
    ? Cannot<"an argument is not data, a signal, a byte stream or a callback with no result">
    : [R] extends [Promise<infer Answer>]
      ? WayOfResult<Answer>
      : [R] extends [AsyncIterable<infer Item>]
        ? IfData<Item, Checked<"stream", Item>>
        : Cannot<"it returns neither a promise nor an async iterable">;

/** A way for each member of `T`. One that is missing, or does not fit its member, does not compile. */
export type Table<T> = {
  [K in Extract<keyof T, string>]: K extends "onExit" | "onInsideConnection" | "serveLedger"
    ? typeof news
    : K extends keyof Pick<GuestSockets, "listen">
      ? typeof listener
      : NonNullable<T[K]> extends (...args: infer Args) => infer R
        ? WayOfMethod<Args, R>
        : false extends IsData<T[K]>
          ? Table<NonNullable<T[K]>>
          : Checked<"constant", T[K]>;
};

export const isWay = (entry: object): entry is Way => "kind" in entry && typeof entry.kind === "string";

/** Every way in a table, with its path. */
export function waysIn(table: object, path: string[] = []): [path: string[], way: Way][] {
  return Object.entries(table).flatMap(([name, entry]: [string, object]) =>
    isWay(entry) ? [[[...path, name], entry]] : waysIn(entry, [...path, name]),
  );
}
