import { uptime } from "node:os";

/** Milliseconds since the host booted. All its processes share it, nobody can set it, and it runs on through a suspend. */
export const sinceBoot = (): number => uptime() * 1000;
