import type { GrantedSecret } from "../../contract/network/policy.ts";
import { formsOf } from "../../lib/secret-forms.ts";

export interface Needle {
  find: Buffer;
  show: Buffer;
}

export interface Masker {
  /** Returns all that can be passed on. Only an ending that may be the start of a secret is held. */
  push(chunk: Buffer): Buffer;
  /** Lets a few held bytes go, for a stream that has paused. If the secret does follow, its rest is still masked. */
  release(): Buffer;
  isHolding(): boolean;
  end(): Buffer;
}

const NOTHING: Buffer = Buffer.alloc(0);
const MAX_RELEASED = 8;
const known = new WeakMap<object, Needle[]>();

/** The forms in which a server is likely to echo a secret. */
export function needlesFor(secret: Pick<GrantedSecret, "placeholder" | "value">): Needle[] {
  const cached = known.get(secret);
  if (cached) return cached;
  const forms = formsOf(secret.value, secret.placeholder);
  const needles = Array.from(forms, ([find, show]) => ({ find: Buffer.from(find), show: Buffer.from(show) }));
  known.set(secret, needles);
  return needles;
}

/** Where the earliest ending of `data` begins that a needle could continue. */
function startOfPartial(data: Buffer, from: number, needles: readonly Needle[]): number {
  let earliest = data.length;
  for (const { find } of needles) {
    let at = data.indexOf(find[0] ?? 0, Math.max(from, data.length - find.length + 1));
    while (at >= 0 && at < earliest) {
      if (find.compare(data, at, data.length, 0, data.length - at) === 0) earliest = at;
      else at = data.indexOf(find[0] ?? 0, at + 1);
    }
  }
  return earliest;
}

/** Masks a stream. With `keepLength`, what is shown is cut or padded to the length of what it hides. */
export function createMasker(needles: readonly Needle[], keepLength: boolean): Masker {
  const releasable = Math.min(MAX_RELEASED, ...needles.map(({ find }) => Math.floor(find.length / 4)));
  let held = NOTHING;
  /** How much of `held` has been passed on already. */
  let released = 0;

  function scan(data: Buffer, isLast: boolean): Buffer {
    const out: Buffer[] = [];
    const next = needles.map((needle) => ({ ...needle, at: data.indexOf(needle.find) }));
    let position = 0;
    let hold = isLast ? data.length : startOfPartial(data, 0, needles);
    for (;;) {
      let first: (typeof next)[number] | undefined;
      for (const each of next) {
        if (each.at >= 0 && each.at < position) each.at = data.indexOf(each.find, position);
        if (each.at < 0 || each.at >= hold) continue;
        if (!first || each.at < first.at || (each.at === first.at && each.find.length > first.find.length))
          first = each;
      }
      out.push(data.subarray(Math.max(position, released), first?.at ?? hold));
      if (!first) break;
      const { find, show, at } = first;
      const sameLength = () => Buffer.from(show.toString("latin1").padEnd(find.length, "*"), "latin1");
      out.push(keepLength ? sameLength().subarray(Math.max(0, released - at), find.length) : show);
      position = at + find.length;
      if (position > hold) hold = startOfPartial(data, position, needles);
    }
    held = Buffer.from(data.subarray(hold));
    released = Math.max(0, released - hold);
    return out.length === 1 ? (out[0] ?? NOTHING) : Buffer.concat(out);
  }

  return {
    push: (chunk) => scan(held.length === 0 ? chunk : Buffer.concat([held, chunk]), false),
    release() {
      if (held.length > releasable) return NOTHING;
      const rest = held.subarray(released);
      released = held.length;
      return rest;
    },
    isHolding: () => held.length > released,
    end: () => scan(held, true),
  };
}

export function maskWhole(bytes: Buffer, needles: readonly Needle[]): Buffer {
  if (!needles.some(({ find }) => bytes.includes(find))) return bytes;
  const masker = createMasker(needles, false);
  return Buffer.concat([masker.push(bytes), masker.end()]);
}
