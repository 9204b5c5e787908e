import { ConnectionError } from "../../../sdk/typescript/src/errors.ts";

export function unreachable(cause: unknown, connected: boolean): ConnectionError {
  const hint = "check your connection, or run `sudo berth doctor` on its host";
  return new ConnectionError(`the server at ${location.host} does not answer`, { hint, connected, cause });
}
