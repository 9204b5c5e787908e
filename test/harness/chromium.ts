import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** For Playwright: the host's Chromium, which resolves nothing but loopback. */
export function chromiumOptions() {
  const executablePath = process.env.PATH?.split(delimiter)
    .map((directory) => join(directory, "chromium"))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error("these tests need chromium on PATH: scripts/install-packages chromium");
  const args = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  return { executablePath, args, timeout: 60_000 };
}
