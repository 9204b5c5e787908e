import { BerthError } from "../../contract/errors.ts";

/** For each machine, of previews and of tunnels. Each connection can hold a window of the server's memory. */
export const CONNECTIONS_PER_MACHINE = 256;

/** Leave for one connection to one port. */
export interface PassTerms {
  machineId: string;
  port: number;
  /** Counted apart, so that visitors to a public preview cannot shut out its owner's tunnels. */
  kind: "preview" | "tunnel" | "E2B";
  /** What it rests on: a link or the public switch, or else an API key. Root needs neither. */
  grantId?: string | undefined;
  keyId?: string | undefined;
}

export interface OpenPass extends Disposable {
  terms: PassTerms;
  /** Fires when what it rests on is revoked or expires. */
  withdrawn: AbortSignal;
  withdraw(): void;
}

export interface OpenPasses {
  open(terms: PassTerms): OpenPass;
  all(): OpenPass[];
}

export function createOpenPasses(): OpenPasses {
  const groups = new Map<string, Set<OpenPass>>();
  return {
    open(terms) {
      const key = `${terms.kind} ${terms.machineId}`;
      const group = groups.get(key) ?? new Set();
      if (group.size >= CONNECTIONS_PER_MACHINE) {
        const message = `this machine already has ${CONNECTIONS_PER_MACHINE} ${terms.kind} connections open`;
        throw new BerthError("rate_limited", message, { hint: "close some, and try again" });
      }
      const controller = new AbortController();
      const pass: OpenPass = {
        terms,
        withdrawn: controller.signal,
        withdraw: () =>
          controller.abort(
            new BerthError("unauthenticated", "this access has ended", { hint: "get a new link or key" }),
          ),
        [Symbol.dispose]() {
          if (group.delete(pass) && group.size === 0) groups.delete(key);
        },
      };
      groups.set(key, group.add(pass));
      return pass;
    },
    all: () => [...groups.values()].flatMap((group) => [...group]),
  };
}
