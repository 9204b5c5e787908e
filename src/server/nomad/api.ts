// Nomad's HTTP API, found through the variables that its own command line reads.
import { readFileSync } from "node:fs";
import { request as http, type IncomingMessage } from "node:http";
import { request as https, type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import type { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { messageOf } from "../../lib/system-errors.ts";

const WAIT_SECONDS = 30;
/** Beyond the wait, to which Nomad adds up to a sixteenth. */
const ANSWER_SECONDS = 15;

export interface Answer<T> {
  value: T;
  /** Grows when the value may have changed. */
  index: number;
}

export interface NomadApi {
  /** With `after`, Nomad holds the answer until its index is past that, or for half a minute. */
  read<T>(path: string, shape: z.ZodType<T>, after?: number): Promise<Answer<T>>;
}

function endpointOf(env: NodeJS.ProcessEnv): RequestOptions {
  const address = env.NOMAD_ADDR ?? "";
  if (address.startsWith("unix:///")) return { socketPath: address.slice("unix://".length) };
  const url = URL.parse(address);
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.pathname !== "/") {
    throw new BerthError(
      "invalid_argument",
      `NOMAD_ADDR is ${address ? "not the address of a Nomad agent" : "not set"}`,
      {
        hint: "set it to https://HOST:4646, http://HOST:4646 or unix:///PATH, as deploy/nomad/jobs/berth-server.nomad.hcl does",
      },
    );
  }
  const file = (name: string): Buffer | undefined => {
    const path = env[name];
    try {
      return path ? readFileSync(path) : undefined;
    } catch (cause) {
      throw new BerthError("invalid_argument", `cannot read ${name}: ${messageOf(cause)}`, {
        hint: `set ${name} to the path of a PEM file`,
        cause,
      });
    }
  };
  return {
    protocol: url.protocol,
    hostname: url.hostname.replace(/^\[|\]$/g, ""),
    port: url.port,
    ca: file("NOMAD_CACERT"),
    cert: file("NOMAD_CLIENT_CERT"),
    key: file("NOMAD_CLIENT_KEY"),
    servername: env.NOMAD_TLS_SERVER_NAME || undefined,
  };
}

export function openNomad(env: NodeJS.ProcessEnv): NomadApi {
  const endpoint = endpointOf(env);
  const send = endpoint.protocol === "https:" ? https : http;
  const headers = env.NOMAD_TOKEN ? { authorization: `Bearer ${env.NOMAD_TOKEN.trim()}` } : {};

  return {
    async read(path, shape, after) {
      const query = new URLSearchParams({
        namespace: env.NOMAD_NAMESPACE || "berth",
        ...(after !== undefined && { index: String(after), wait: `${WAIT_SECONDS}s` }),
      });
      const signal = AbortSignal.timeout(((after === undefined ? 0 : WAIT_SECONDS) + ANSWER_SECONDS) * 1000);
      try {
        const response = await new Promise<IncomingMessage>((resolve, reject) => {
          send({ ...endpoint, path: `${path}?${query.toString()}`, headers, signal }, resolve)
            .on("error", reject)
            .end();
        });
        const body = await text(response);
        if (response.statusCode === 401 || response.statusCode === 403) {
          throw new BerthError("permission_denied", `Nomad refuses to answer ${path}`, {
            hint: "give the job, or NOMAD_TOKEN, the policy in deploy/nomad/server-policy.hcl",
          });
        }
        if (response.statusCode !== 200) throw new Error(`${response.statusCode} ${body.trim().slice(0, 200)}`);
        // An index of 0 would never wait.
        return { value: shape.parse(JSON.parse(body)), index: Number(response.headers["x-nomad-index"]) || 1 };
      } catch (cause) {
        if (cause instanceof BerthError) throw cause;
        throw new BerthError(
          "unavailable",
          `Nomad at ${env.NOMAD_ADDR} gave no answer to ${path}: ${messageOf(cause)}`,
          {
            hint: "see `nomad server members`, and check NOMAD_ADDR, NOMAD_CACERT and NOMAD_CLIENT_CERT",
            cause,
          },
        );
      }
    },
  };
}
