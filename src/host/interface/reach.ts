// How a call to a host in another process can fail, besides the ways in which the host itself refuses it.
import { BerthError } from "../../contract/errors.ts";

/** The call changed nothing: it was never sent, or it only reads. A stream that breaks off ends with this too. */
export class HostUnreachableError extends BerthError {
  constructor(host: string, why: string) {
    super("unavailable", `host ${host} cannot be reached: ${why}`, {
      hint: "try again; `berth hosts` shows each host's state",
    });
    this.name = "HostUnreachableError";
  }
}

/** The call was sent and no answer came. It may have been done in whole, in part or not at all. */
export class HostOutcomeUnknownError extends BerthError {
  constructor(host: string, call: string, why: string) {
    super("outcome_unknown", `host ${host} did not say how ${call} ended: ${why}`, {
      hint: "once `berth hosts` shows it ready, look at what was done before you try again",
    });
    this.name = "HostOutcomeUnknownError";
  }
}
