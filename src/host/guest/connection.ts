import { hasCode } from "../../contract/errors.ts";
import type { GuestFiles, GuestServices, GuestSettings, GuestSockets } from "../interface/guest.ts";
import { Count, Nothing, Vitals } from "./answers.ts";
import { type GuestCommands, guestCommands } from "./commands.ts";
import { guestFiles } from "./files.ts";
import { type LinkOptions, openLink } from "./link.ts";
import { guestServices } from "./services.ts";
import { guestSockets } from "./sockets.ts";

export interface GuestConnection extends GuestCommands, GuestSockets, GuestServices {
  /** Idempotent. The first one releases the boot, and commands wait for it. */
  configure(settings: GuestSettings): Promise<void>;
  files: GuestFiles;
  /** What only a kernel of the machine's own knows. */
  vitals(): Promise<{ oomKills: number; diskFree: number }>;
  /** Stops commands and services within about 2 s. Commands, and any that come later, end `interrupted`. */
  shutdown(reason: string): Promise<void>;
  /** Asks PID 1 to halt. It resolves when the agent has heard, or is gone; PID 1 exits afterwards. */
  powerOff(): Promise<void>;
  /** How many processes the agent has killed to keep to `limits`. */
  memoryKills(): Promise<number>;
  close(): void;
}

/**
 * Connects to a machine's agent. It returns at once, and calls queue until the agent listens. Once the connection
 * has ended, every call fails with `unavailable`: connect again.
 *
 * @example
 * const guest = connectGuest({ connect: () => connect(socketPath), onClose: reconnect });
 * await guest.configure({ hostname: "dev", machineId, files: [], waitForBoot: false });
 * for await (const event of guest.run({ id, argv: ["true"], env: {}, user: "root", openStdin: false })) store(event);
 */
export function connectGuest(options: LinkOptions): GuestConnection {
  const link = openLink(options);
  return {
    ...guestCommands(link),
    ...guestSockets(link),
    ...guestServices(link),
    files: guestFiles(link),
    vitals: () => link.ask("vitals", {}, Vitals),
    configure: (settings) => link.ask("configure", settings, Nothing),
    shutdown: (reason) => link.ask("shutdown", { reason }, Nothing),
    powerOff: () =>
      link.ask("powerOff", {}, Nothing).catch((error: unknown) => {
        if (!hasCode(error, "unavailable")) throw error;
      }),
    memoryKills: () => link.ask("memoryKills", {}, Count),
    close: () => link.close(),
  };
}
