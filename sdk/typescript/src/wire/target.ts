import { BerthError } from "../errors.ts";
import type { LabelFilter } from "../types/values.ts";
import { ROUTES, type RouteName } from "./routes.ts";

export type Query = Record<string, string | number | boolean | readonly string[] | undefined>;

/** The method and the escaped path of a call. */
export function targetOf(route: RouteName, params: Record<string, string> = {}, query: Query = {}) {
  const [method = "", template = ""] = ROUTES[route].split(" ");
  const path = template.replace(/\{(\w+)\}/g, (_, field: string) => segment(field, params[field]));
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => `${name}=${encodeURIComponent(each)}`),
  );
  return { method, path: pairs.length > 0 ? `${path}?${pairs.join("&")}` : path };
}

export function labelQuery(filter: LabelFilter | undefined): readonly string[] | undefined {
  if (filter === undefined || Array.isArray(filter)) return filter;
  return Object.entries(filter).map(([key, value]) => `${key}=${value}`);
}

function segment(field: string, value: string | undefined): string {
  // No escaping keeps these from being read as another route.
  if (typeof value !== "string" || /^\.{0,2}$/.test(value)) {
    throw new BerthError("invalid_argument", `${field} must be a name or an id, not ${JSON.stringify(value)}`, {
      hint: `give the ${field}'s name or id`,
      field,
    });
  }
  return encodeURIComponent(value);
}
