// The copy of a request that people read, and that stays in the ledger after the request itself is erased.
import { isUtf8 } from "node:buffer";
import { LEDGER_LIMITS, type Preview } from "../../contract/network/ledger.ts";
import type { Fields } from "../http/messages.ts";
import { maskWhole, type Needle } from "../secrets/masker.ts";
import { queryOf } from "./classify.ts";
import type { ReadRequest } from "./identify.ts";

const CREDENTIAL =
  /(authorization|cookie|passw(or)?d|passphrase|secret|token|signature|credentials?|assertion|(api|access|private|secret|auth|subscription)[-_]?key)$|^(sig|x-auth)$/i;
const BLANK = "[hidden]";

const blanked = (fields: Fields): Fields =>
  fields.map(([name, value]) => [name, CREDENTIAL.test(name) ? BLANK : value]);

function bodyText({ content, push, whole }: ReadRequest): string {
  const { json, form, bytes } = content;
  if (push) return push.updates.map(({ from, to, ref }) => `git push ${ref} ${from} -> ${to}`).join("\n");
  if (json) return JSON.stringify(json, (name, value: unknown) => (CREDENTIAL.test(name) ? BLANK : value));
  if (form) return Array.from(blanked(form), ([name, value]) => `${name}=${value}`).join("\n");
  // The start of a document cannot be parsed, so its credentials could not be found.
  if (!whole) return "(a long or streamed body)";
  return isUtf8(bytes) ? bytes.toString() : `(${bytes.length} bytes that are not text)`;
}

export function previewOf(request: ReadRequest, origin: string, needles: readonly Needle[]): Preview {
  // A machine has only placeholders, unless somebody gave it a value by another way.
  const masked = (text: string) =>
    maskWhole(Buffer.from(text), needles).toString().slice(0, LEDGER_LIMITS.previewCharacters).toWellFormed();
  const query = queryOf(request.target).replace(/([^&=]*)=[^&]*|[^&]+/g, (pair, name = "") =>
    CREDENTIAL.test(name) ? `${name}=${BLANK}` : pair,
  );
  const body = bodyText(request);
  return {
    url: masked(origin + request.target.replace(/\?.*/s, () => `?${query}`)),
    headers: blanked(request.headers).map(([name, value]) => [name, masked(value)]),
    body: masked(body),
    truncated: !request.whole || body.length > LEDGER_LIMITS.previewCharacters,
  };
}
