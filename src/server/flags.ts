import { parseArgs } from "node:util";
import { BerthError } from "../contract/errors.ts";
import { messageOf } from "../lib/system-errors.ts";
import type { ConfigInput } from "./config.ts";

const ONE = { type: "string" } as const;
export const SERVE_FLAGS = {
  listen: ONE,
  "ssh-listen": ONE,
  "preview-listen": ONE,
  "tls-cert": ONE,
  "tls-key": ONE,
  "allow-private": { type: "string", multiple: true },
} as const;

export const HOST_FLAGS = {
  listen: { type: "string", default: "127.0.0.1:7424" },
  cert: ONE,
  "allow-private": SERVE_FLAGS["allow-private"],
} as const;

/** `serve`'s flags and the server's variables, under the names that they have in the configuration file. */
export function readFlags(args: string[], env: NodeJS.ProcessEnv): ConfigInput {
  try {
    const { values } = parseArgs({ args, options: SERVE_FLAGS });
    const camelCase = (flag: string): string => flag.replace(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
    return {
      ...(env.BERTH_PREVIEW_DOMAIN && { previewDomain: env.BERTH_PREVIEW_DOMAIN }),
      ...Object.fromEntries(Object.entries(values).map(([flag, value]) => [camelCase(flag), value])),
    };
  } catch (cause) {
    throw new BerthError("invalid_argument", messageOf(cause), { hint: "berth serve --help", cause });
  }
}
