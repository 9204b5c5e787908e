// A host that cannot be asked. That says nothing of what exists on it.
import { BerthError } from "../../contract/errors.ts";
import { HostOutcomeUnknownError, HostUnreachableError } from "../../host/interface/reach.ts";

export class HostAwayError extends BerthError {
  /** Its lease has surely lapsed, so nothing on it can reach the outside. */
  readonly lost: boolean;

  constructor(name: string, lost: boolean) {
    // Clients try again after `unavailable`, and a lost host may never be back.
    super(lost ? "conflict" : "unavailable", `host "${name}" ${lost ? "is lost" : "does not answer"}`, {
      hint: lost
        ? "wait for it to return, or bring its machines back from their last uploads: berth recover MACHINE"
        : "try again; `berth hosts` shows the state of each host",
    });
    this.name = "HostAwayError";
    this.lost = lost;
  }
}

export const isHostAway = (error: unknown): boolean =>
  error instanceof HostAwayError || error instanceof HostUnreachableError || error instanceof HostOutcomeUnknownError;

/** The result, or undefined if the host could not be asked. */
export function unlessAway<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (isHostAway(error) ? undefined : Promise.reject(error)));
}

/** The result, or undefined if the host is lost. */
export function unlessLost<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) =>
    error instanceof HostAwayError && error.lost ? undefined : Promise.reject(error),
  );
}
