declare const holds: unique symbol;

/** A text column that holds a `T` as JSON. Only Berth writes these, so reading one needs no check. */
export type Json<T> = string & { readonly [holds]: T };

export function toJson<T>(value: T): Json<T> {
  return JSON.stringify(value) as Json<T>;
}

export function fromJson<T>(text: Json<T>): T {
  return JSON.parse(text) as T;
}
