import type { GrantedSecret } from "../../contract/network/policy.ts";
import type { Fields } from "../http/messages.ts";
import type { Needle } from "./masker.ts";

type Secret = Pick<GrantedSecret, "name" | "placeholder" | "value">;

export interface Swap {
  headers: Fields;
  /** The names of the secrets that went in. */
  used: string[];
  /** The Basic credentials that went out, which an upstream may echo as they are. */
  needles: Needle[];
}

/** Puts each secret's value where its placeholder stands in a header, also inside Basic credentials. */
export function swapPlaceholders(headers: Fields, secrets: readonly Secret[]): Swap {
  const used = new Set<string>();
  const needles: Needle[] = [];
  const byPlaceholder = new Map(secrets.filter((each) => each.placeholder).map((each) => [each.placeholder, each]));
  if (byPlaceholder.size === 0) return { headers, used: [], needles };

  // One pass, longest first: a value is never searched for placeholders, and no placeholder hides a longer one.
  const placeholders = [...byPlaceholder.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(placeholders.map((text) => text.replace(/\W/g, "\\$&")).join("|"), "g");
  const swap = (text: string) =>
    text.replace(pattern, (placeholder) => {
      const secret = byPlaceholder.get(placeholder);
      if (!secret) return placeholder;
      used.add(secret.name);
      // Node holds a header as one character for each byte.
      return Buffer.from(secret.value).toString("latin1");
    });

  function swapHeader(value: string): string {
    const [, scheme, encoded] = /^(basic +)([a-z0-9+/]+=*)$/i.exec(value) ?? [];
    const credentials = Buffer.from(encoded ?? "", "base64").toString("latin1");
    const swapped = swap(credentials);
    if (!encoded || swapped === credentials) return swap(value);
    const sent = Buffer.from(swapped, "latin1").toString("base64");
    needles.push({ find: Buffer.from(sent), show: Buffer.from(encoded) });
    return scheme + sent;
  }

  const swappedHeaders: Fields = headers.map(([name, value]) => [name, swapHeader(value)]);
  return { headers: swappedHeaders, used: [...used], needles };
}
