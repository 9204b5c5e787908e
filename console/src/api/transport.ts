// Carries the SDK's requests with fetch.
import type { Transport } from "@berth/sdk";
import { BerthError } from "../../../sdk/typescript/src/errors.ts";
import { collect } from "../../../sdk/typescript/src/wire/bytes.ts";
import { createStore } from "../store.ts";
import { credentials, forgetSession, token } from "./session.ts";
import { unreachable } from "./unreachable.ts";

export const serverIsAway = createStore(false);

/** What a proxy answers in the place of a server that is down. Berth's own answers are problem documents. */
const isFromProxy = ({ status, headers }: Response): boolean =>
  status >= 502 && headers.get("content-type") !== "application/problem+json";

async function* piecesOf(response: Response, failed: (cause: unknown) => never): AsyncGenerator<Uint8Array> {
  const reader = response.body?.getReader();
  if (!reader) return;
  try {
    for (;;) {
      const { done, value } = await reader.read().catch(failed);
      if (done) return;
      yield value;
    }
  } finally {
    await Promise.allSettled([reader.cancel()]);
  }
}

export const transport: Transport = {
  async send({ method, path, headers, body, signal }) {
    function failed(cause: unknown): never {
      signal?.throwIfAborted();
      serverIsAway.set(true);
      // A browser does not tell whether the request went out.
      throw unreachable(cause, true);
    }
    const sentWith = token.get();
    // Browsers stream a request only over HTTP/2.
    const whole = body === undefined || body instanceof Uint8Array ? body : await collect(body);
    const request = { method, headers: { ...headers, ...credentials() }, body: whole as BodyInit | undefined, signal };
    const response = await fetch(path, { ...request, credentials: "same-origin", redirect: "error" }).catch(failed);
    serverIsAway.set(isFromProxy(response));
    if (response.status === 401 && sentWith && sentWith === token.get()) {
      const hint = "it expired, or its key was revoked";
      forgetSession(new BerthError("unauthenticated", "your session has ended", { hint }));
    }
    return {
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      body: piecesOf(response, failed),
    };
  },
  close() {},
};
