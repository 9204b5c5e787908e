/** In memory, so it is there on a full disk, outlasts the agent, and ends with the boot. */
export const STATE_DIRECTORY = "/run/berth";
