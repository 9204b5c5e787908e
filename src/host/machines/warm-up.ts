import { BUSYBOX } from "../../contract/guest/layout.ts";
import type { GuestConnection } from "../guest/connection.ts";

const ROUNDS = 3;

/**
 * An agent's first command takes several times as long as its next, so a machine that is kept ready gets that over with.
 * The program is from the agent's own tools, which the timeline does not watch, and it leaves nothing on the disk.
 */
export async function warmUp(agent: GuestConnection): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) {
    const id = `warm-up-${round}`;
    await Array.fromAsync(agent.run({ id, argv: [BUSYBOX, "echo"], env: {}, user: "root", openStdin: false }));
    await agent.forget(id);
  }
}
